package replica

import "github.com/plaitlog/plait/raftlog/state"

// Feeds queries what streams and history pages read.
type Feeds struct{ data *data }

// Open is [state.State.OpenFeed].
func (q Feeds) Open(r *state.FeedRequest) (*state.Feed, error) {
	defer q.data.lockForRead().RUnlock()
	return q.data.state.OpenFeed(r)
}

// CheckAttach is [state.Attach.Check]. It also reports whether the slot stops at a record that has an audience.
func (q Feeds) CheckAttach(by *state.Key, op *state.Attach) (_ state.AttachResult, stopsAtAudience bool, _ error) {
	defer q.data.lockForRead().RUnlock()
	a, err := op.Check(q.data.state, by)
	return a, err == nil && q.data.state.StopsAtAudience(a.Slot), err
}

// Check returns the feed's state.CloseReason, or nil if it can continue.
func (q Feeds) Check(feed *state.Feed) error {
	now := q.data.getExpiryTime(feed.Key)
	defer q.data.lockForRead().RUnlock()
	_, err := q.data.state.CheckFeed(feed, now)
	return err
}

// Window is what a reader may read, taken from one state.
type Window struct {
	Scope state.Scope
	Tail  Tail
	// Start is the reader's position, advanced past what has been trimmed or cannot be covered. Last is the cursor of the newest record.
	Start, Last uint64
}

// maxCheckedAgents is the number of agents up to which looking at each one's last record is cheaper than a scan.
const maxCheckedAgents = 16

// GetWindow returns what follows position, under the current scope of feed, or under scope if feed is nil. It fails if the feed
// has ended or retention has passed position. If the coverage or the stop rule is not that of scope, only Window.Scope is set.
// With skipIdle, Start is Last if no covered agent has a later record.
func (q Feeds) GetWindow(feed *state.Feed, scope state.Scope, position uint64, skipIdle bool) (w Window, err error) {
	var now uint64
	if feed != nil {
		now = q.data.getExpiryTime(feed.Key)
	}
	defer q.data.lockForRead().RUnlock()
	s := q.data.state
	if w.Scope = scope; feed != nil {
		if w.Scope, err = s.CheckFeed(feed, now); err != nil || !w.Scope.ReadsLike(scope) {
			return w, err
		}
	}
	w.Tail, w.Start, w.Last = q.data.tail, max(position, s.Trimmed), s.Last
	if c := scope.Coverage; skipIdle && c.Names != nil && len(c.Names) <= maxCheckedAgents {
		if _, last := s.CountRecords(c); last <= w.Start {
			w.Start = max(w.Start, s.Last)
		}
	}
	return w, s.CheckRetained(scope.Coverage, w.Scope.TrimBaseline, position)
}
