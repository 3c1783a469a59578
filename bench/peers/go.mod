module github.com/plaitlog/plait/bench/peers

go 1.27.0

require (
	github.com/nats-io/nats.go v1.56.0
	github.com/plaitlog/plait v0.0.0
)

require (
	github.com/klauspost/compress v1.21.1 // indirect
	github.com/nats-io/nkeys v0.4.16 // indirect
	github.com/nats-io/nuid v1.0.1 // indirect
	github.com/prometheus/procfs v0.23.0 // indirect
	github.com/tidwall/gjson v1.22.4 // indirect
	github.com/tidwall/match v1.2.3 // indirect
	github.com/tidwall/pretty v1.3.2 // indirect
	golang.org/x/crypto v0.57.0 // indirect
	golang.org/x/sync v0.25.0 // indirect
	golang.org/x/sys v0.51.0 // indirect
)

replace github.com/plaitlog/plait => ../..
