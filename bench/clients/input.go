package main

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"strings"
)

// input specifies a record count, a payload size and a payload shape.
type input struct {
	recordCount, payloadBytes int
	shape                     string
}

// payloadGenerators maps a shape to a function that appends members to p until it is within
// marginBytes of size.
var payloadGenerators = map[string]func(p []byte, size int, random *rand.Rand) []byte{
	"orders": func(p []byte, size int, random *rand.Rand) []byte {
		p = fmt.Appendf(p, `"customer":{"id":%d,"tier":"gold"},"total":%d,`, random.IntN(1e7), random.IntN(1e5))
		for line := 1; len(p)+marginBytes < size; line++ {
			p = fmt.Appendf(p, `"line%d":{"sku":"%08x","qty":%d},`, line, random.Uint32(), 1+random.IntN(9))
		}
		return p
	},
	// Characters of two, three and four bytes, and escapes.
	"text": func(p []byte, size int, random *rand.Rand) []byte {
		words := []string{"привет", "größe", "注文を受け付けました", "🎉", "مرحبا", `\"q\"`, `\n`}
		for p = append(p, `"text":"`...); len(p)+marginBytes < size; {
			p = append(append(p, words[random.IntN(len(words))]...), ' ')
		}
		return append(p, `",`...)
	},
	// Repeated trees of the maximum depth that fits, up to 120 levels.
	"nested": func(p []byte, size int, random *rand.Rand) []byte {
		for tree := 1; len(p)+marginBytes < size; tree++ {
			pairs := min(60, (size-len(p)-marginBytes)/len(`{"a":[]}`))
			p = fmt.Appendf(p, `"t%d":%s%d%s,`, tree, strings.Repeat(`{"a":[`, pairs), random.IntN(1e5), strings.Repeat(`]}`, pairs))
		}
		return p
	},
}

const marginBytes = 50

func (i *input) UnmarshalText(text []byte) error {
	size, shape, _ := strings.Cut(string(text), ":")
	i.shape = cmp.Or(shape, "orders")
	if _, err := fmt.Sscanf(size, "%dx%d", &i.recordCount, &i.payloadBytes); err != nil || i.recordCount < 1 || i.payloadBytes < 20 || payloadGenerators[i.shape] == nil {
		return fmt.Errorf("invalid input %q: expected RECORDSxBYTES[:orders|text|nested], such as 1000x200, with BYTES of at least 20", text)
	}
	return nil
}

// generatePayloads returns distinct payloads, deterministically.
func (i input) generatePayloads() [][]byte {
	random := rand.New(rand.NewPCG(1, 2))
	payloads := make([][]byte, i.recordCount)
	for n := range payloads {
		p := append(make([]byte, 0, i.payloadBytes), `{"order":"`...)
		if i.payloadBytes >= 2*marginBytes {
			p = fmt.Appendf(p, `ord_%012x",`, random.Uint64()>>16)
			p = append(payloadGenerators[i.shape](p, i.payloadBytes, random), `"note":"`...)
		}
		for len(p) < i.payloadBytes-len(`"}`) {
			p = append(p, 'a'+byte(random.IntN(26)))
		}
		payloads[n] = append(p, `"}`...)
	}
	return payloads
}
