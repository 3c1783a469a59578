// Bench measures Plait: three local nodes that it starts, or a running cluster.
// The program in bench/peers takes the same flags and adds the other systems.
// See docs/performance.md.
package main

import "github.com/plaitlog/plait/bench/cli"

func main() { cli.Main() }
