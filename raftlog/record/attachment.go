package record

import (
	"sync"
	"sync/atomic"
)

const maxAttachmentKinds = 2

// Attachments caches the values that other packages derive from a chunk, for all of its readers.
type Attachments [maxAttachmentKinds]atomic.Value

// AttachmentKey identifies one package's value among a chunk's attachments.
type AttachmentKey[T any] struct{ index int }

var attachmentKindCount int

// NewAttachmentKey must be called during package initialization.
func NewAttachmentKey[T any]() AttachmentKey[T] {
	if attachmentKindCount++; attachmentKindCount > maxAttachmentKinds {
		panic("record: raise maxAttachmentKinds")
	}
	return AttachmentKey[T]{attachmentKindCount - 1}
}

// Get returns the chunk's value, which is initially zero. It returns nil for a chunk that has only one reader.
func (k AttachmentKey[T]) Get(c *Chunk) *T {
	if c.Attachments == nil {
		return nil
	}
	value := &c.Attachments[k.index]
	if value.Load() == nil {
		value.CompareAndSwap(nil, new(T))
	}
	return value.Load().(*T)
}

// Lazy is a value that is computed from a chunk at its first use.
type Lazy[T any] struct {
	once  sync.Once
	value T
}

// Get returns the value, and calls compute unless another reader already has.
func (l *Lazy[T]) Get(c *Chunk, compute func(*Chunk) T) T {
	l.once.Do(func() { l.value = compute(c) })
	return l.value
}
