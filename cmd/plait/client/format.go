package client

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
)

func formatTime(ms int64) string {
	if ms == 0 {
		return ""
	}
	return time.UnixMilli(ms).Format(time.RFC3339)
}

func formatBytes(n int64) string {
	if n < 1024 {
		return fmt.Sprintf("%d B", n)
	}
	size, units := float64(n)/1024, "KMGTPE"
	for ; size >= 1024; size /= 1024 {
		units = units[1:]
	}
	return fmt.Sprintf("%.1f %ciB", size, units[0])
}

// formatFlags joins the names whose value is true, in alphabetical order.
func formatFlags(flags map[string]bool) string {
	maps.DeleteFunc(flags, func(_ string, set bool) bool { return !set })
	return strings.Join(slices.Sorted(maps.Keys(flags)), ",")
}

func formatCount(n int64, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}

// formatOptional returns "" for nil and zeroText for 0.
func formatOptional(value *int64, format func(int64) string, zeroText string) string {
	switch {
	case value == nil:
		return ""
	case *value == 0:
		return zeroText
	}
	return format(*value)
}

func formatAge(ms int64) string { return (time.Duration(ms) * time.Millisecond).String() }

func formatParty(name string, all bool) string {
	if all {
		return "(all)"
	}
	return name
}
