package edge

import "slices"

const maxUnconfirmedWrites = 32

// writeEnd states that the stream's first offset bytes contain every event through cursor.
type writeEnd struct{ offset, cursor uint64 }

// progress computes how far a stream has delivered: through the last event whose bytes the client's TCP stack has confirmed.
type progress struct {
	conn Connection
	// unconfirmed is oldest first.
	unconfirmed []writeEnd
	// deliveredCursor is valid only if hasDelivered is set.
	deliveredCursor uint64
	hasDelivered    bool
	history         rewindHistory
}

// addWrite records a completed write whose last event has the id cursor.
func (p *progress) addWrite(cursor uint64) {
	end, count := writeEnd{p.conn.WrittenBytes(), cursor}, len(p.unconfirmed)
	if p.history.add(end) {
		p.history.advance(p.conn.ConfirmedBytes())
	}
	switch {
	case count > 0 && p.unconfirmed[count-1].cursor == cursor || count == 0 && p.hasDelivered && p.deliveredCursor == cursor:
		return
	case count == maxUnconfirmedWrites:
		// Dropping every other entry can only make progress lag.
		for i := range count / 2 {
			p.unconfirmed[i] = p.unconfirmed[2*i+1]
		}
		p.unconfirmed = p.unconfirmed[:count/2]
	}
	p.unconfirmed = append(p.unconfirmed, end)
}

// update advances deliveredCursor to the last confirmed write.
func (p *progress) update() {
	if len(p.unconfirmed) == 0 {
		return
	}
	confirmedBytes, count := p.conn.ConfirmedBytes(), 0
	for ; count < len(p.unconfirmed) && p.unconfirmed[count].offset <= confirmedBytes; count++ {
		p.deliveredCursor, p.hasDelivered = p.unconfirmed[count].cursor, true
	}
	p.unconfirmed = slices.Delete(p.unconfirmed, 0, count)
}

// getRewindCursor returns the cursor before every event that a dead client may not have read.
func (p *progress) getRewindCursor() uint64 {
	p.history.advance(p.conn.ConfirmedBytes())
	return p.history.base.cursor
}
