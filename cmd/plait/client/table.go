package client

import (
	"bufio"
	"cmp"
	"fmt"
	"iter"
	"os"
	"strings"
	"text/tabwriter"
)

// table formats values of T as aligned columns.
type table[T any] struct {
	header    string
	formatRow func(T) []any
}

func (t table[T]) printRows(items ...T) error {
	// A tabwriter writes each cell, and each run of padding, separately.
	out := bufio.NewWriter(os.Stdout)
	w := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(w, strings.ReplaceAll(t.header, " ", "\t"))
	for _, item := range items {
		var cells []string
		for _, value := range t.formatRow(item) {
			cells = append(cells, escapeControls(cmp.Or(fmt.Sprint(value), "-")))
		}
		fmt.Fprintln(w, strings.Join(cells, "\t"))
	}
	return cmp.Or(w.Flush(), out.Flush())
}

// newResultPrinter returns a function that prints the result of a call, or returns its error.
func (t table[T]) newResultPrinter(o *Options) func(T, error) error {
	return func(item T, err error) error {
		switch {
		case err != nil:
			return err
		case o.JSON:
			return printJSON(item)
		}
		return t.printRows(item)
	}
}

func (t table[T]) printList(o *Options, all iter.Seq2[T, error]) error {
	items := []T{}
	for item, err := range all {
		if err != nil {
			return err
		}
		items = append(items, item)
	}
	if o.JSON {
		return printJSON(items)
	}
	return t.printRows(items...)
}
