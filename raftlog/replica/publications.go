package replica

import (
	"cmp"
	"iter"
	"slices"

	"github.com/plaitlog/plait/raftlog/state"
)

// Publications queries publications.
type Publications struct{ data *data }

// Get returns a publication, or nil.
func (q Publications) Get(id state.ID) *state.Publication {
	defer q.data.lockForRead().RUnlock()
	return q.data.state.Publications.Get(id)
}

// FindToConsume finds a publication, by id or by name, that the key may consume.
func (q Publications) FindToConsume(by *state.Key, ref string) (*state.Publication, error) {
	defer q.data.lockForRead().RUnlock()
	return q.data.state.FindPublicationToConsume(by, ref)
}

// Describe finds a publication that the key may see, with its event count.
func (q Publications) Describe(by *state.Key, ref string) (state.PublicationStats, error) {
	defer q.data.lockForRead().RUnlock()
	p, err := q.data.state.FindPublicationToDescribe(by, ref)
	if err != nil {
		return state.PublicationStats{}, err
	}
	return q.data.state.CountEvents(p), nil
}

// List returns the publications after an id that the key may see.
func (q Publications) List(by *state.Key, after state.ID, limit int) Page[state.PublicationStats] {
	visible := q.data.scanPublications(after).collectPage(limit, func(p *state.Publication) bool { return by.CanDescribe(p.ID) })
	// Counting visits every agent of a publication, so the lock is released between publications.
	return mapPage(visible, func(p *state.Publication) state.PublicationStats {
		defer q.data.lockForRead().RUnlock()
		return q.data.state.CountEvents(cmp.Or(q.data.state.Publications.Get(p.ID), p))
	})
}

func (d *data) scanPublications(after state.ID) *scanner[state.ID, *state.Publication] {
	return &scanner[state.ID, *state.Publication]{
		data: d, after: after, getResumeKey: func(p *state.Publication) state.ID { return p.ID },
		iterate: func(s *state.State, after state.ID) iter.Seq[*state.Publication] {
			return s.Publications.IterateAfter(after)
		},
	}
}

// FilterExisting returns the ids whose publications have not been deleted.
func (q Publications) FilterExisting(ids []state.ID) []state.ID {
	defer q.data.lockForRead().RUnlock()
	return slices.DeleteFunc(slices.Clone(ids), func(id state.ID) bool { return q.data.state.Publications.Get(id) == nil })
}
