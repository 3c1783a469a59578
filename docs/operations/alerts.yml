# Prometheus rules for a scrape job named "plait". With several clusters, give
# each a label, and add it to the aggregations.
groups:
  - name: plait
    rules:
      - alert: PlaitHasNoLeader
        expr: max(plait_raft_leader) == 0 or absent(plait_raft_leader)
        for: 30s
        labels: { severity: page }
        annotations: { summary: "No node leads, so nothing can be written or read." }

      - alert: PlaitRefusesRecords
        expr: plait_disk_low == 1
        labels: { severity: page }
        annotations: { summary: "The disk of {{ $labels.instance }} is nearly full, so every node rejects records." }

      - alert: PlaitNodeIsDown
        expr: up{job="plait"} == 0 or plait_ready == 0
        for: 5m
        labels: { severity: page }
        annotations: { summary: "{{ $labels.instance }} is down, cut off or catching up." }

      - alert: PlaitListsADeadMember
        expr: max(plait_members{status!="alive"}) > 0
        for: 30m
        labels: { severity: ticket }
        annotations: { summary: "A member has been away for 30 minutes. Bring it back or remove it." }

      - alert: PlaitDiskFillsWithinADay
        expr: predict_linear(plait_disk_free_bytes[6h], 86400) < 256 * 1024 * 1024
        for: 30m
        labels: { severity: ticket }
        annotations: { summary: "{{ $labels.instance }} is filling up. See which slot holds records with: plait cluster status" }

      - alert: PlaitConsumerIsBehind
        expr: max(plait_slot_lag_max_seconds) > 900
        for: 5m
        labels: { severity: ticket }
        annotations: { summary: "A slot has not read a record that is over 15 minutes old." }

      - alert: PlaitSlotHasExpired
        expr: max(plait_slots_expired) > 0
        labels: { severity: page }
        annotations: { summary: "Retention removed records that a slot had not read. Find it with: plait cluster status" }

      - alert: PlaitRetentionLimitsDiffer
        expr: max(plait_retention_disagreement) == 1
        for: 30m
        labels: { severity: ticket }
        annotations: { summary: "The voters' retention limits differ, so the most generous apply. Compare them with: plait cluster status" }

      - alert: PlaitMeetsAnotherCluster
        expr: plait_foreign_nodes > 0
        for: 1m
        labels: { severity: page }
        annotations: { summary: "{{ $labels.instance }} meets nodes of another cluster. Find them with: plait cluster status" }

      - alert: PlaitCommitsAreSlow
        expr: histogram_quantile(0.99, rate(plait_commit_seconds_bucket[5m])) > 0.25
        for: 10m
        labels: { severity: ticket }
        annotations: { summary: "Commits through {{ $labels.instance }} are slow. If plait_raft_write_seconds is too, it is a disk." }

      - alert: PlaitLeaderKeepsChanging
        expr: max(increase(plait_raft_leader_changes_total[15m])) > 5
        labels: { severity: ticket }
        annotations: { summary: "The leader keeps changing. Look for a slow disk, a starved CPU or a lossy link." }

      - alert: PlaitFailsRequests
        expr: sum(rate(plait_refusals_total{code=~"internal|overloaded|unavailable|outcome_unknown"}[5m])) > 1
        for: 5m
        labels: { severity: page }
        annotations: { summary: "Requests fail through no fault of their callers." }

      - alert: PlaitCertificateExpiresSoon
        expr: plait_tls_certificate_expiry_timestamp_seconds - time() < 14 * 86400
        labels: { severity: ticket }
        annotations: { summary: "The certificate of {{ $labels.instance }} expires within 14 days." }
