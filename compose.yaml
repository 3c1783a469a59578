# Three nodes, with HTTP on 127.0.0.1:7475 to 7477:
#
#   export PLAIT_ROOT_KEY=$(openssl rand -hex 16) PLAIT_CLUSTER_SECRET=$(openssl rand -hex 32)
#   docker compose up
x-node: &node
  build: .
  restart: unless-stopped
  # A stopping node saves its cursors and takes a snapshot.
  stop_grace_period: 30s
  environment:
    PLAIT_ROOT_KEY: ${PLAIT_ROOT_KEY:?set it to 16 or more characters}
    PLAIT_CLUSTER_SECRET: ${PLAIT_CLUSTER_SECRET:?set it to 32 or more characters}
    PLAIT_JOIN: node1:7575,node2:7575,node3:7575
    PLAIT_BOOTSTRAP_EXPECT: "3"

services:
  node1:
    <<: *node
    command: serve --name node1 --advertise node1:7575
    ports: ["127.0.0.1:7475:7475"]
    volumes: [node1:/data]
  node2:
    <<: *node
    command: serve --name node2 --advertise node2:7575
    ports: ["127.0.0.1:7476:7475"]
    volumes: [node2:/data]
  node3:
    <<: *node
    command: serve --name node3 --advertise node3:7575
    ports: ["127.0.0.1:7477:7475"]
    volumes: [node3:/data]

volumes:
  node1:
  node2:
  node3:
