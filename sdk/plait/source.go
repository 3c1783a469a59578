package plait

import (
	"cmp"
	"net/http"
	"net/url"
	"strconv"
)

// Source specifies what to read, and the start position. Set Publication or Agent.
type Source struct {
	// Publication is a name or an id.
	Publication string
	// Slot is one of the publication's slots, whose position the server keeps.
	Slot string
	// Agent names a strand.
	Agent string
	// From is where to start. On a slot it applies only if a subscription has
	// to create the slot.
	From Position
	// AfterSeq starts a strand after this seq, instead of From. 0 is the
	// position before the first record if View is set, and means unset otherwise.
	AfterSeq uint64
	// Select narrows the feed.
	Select *Selection
	// Compact omits the stored records that have been replaced, which leaves each
	// key's last record or tombstone. A subscription has the whole state once it
	// has caught up, and receives every record from then on.
	Compact bool
	// View is the view that From was saved under. If the source no longer has
	// it, reading fails with ErrViewChanged.
	View string
	// PublicOnly is [SlotSpec.PublicOnly] for a slot that a subscription creates.
	// An existing slot that delivers records with an audience is ErrViewChanged.
	PublicOnly bool
}

// startsAfterSeq reports whether AfterSeq is the start position. A View comes
// with a saved position, and a saved seq of 0 must fail after a trim, whereas
// Earliest would skip the trimmed records.
func (s Source) startsAfterSeq() bool {
	return s.AfterSeq != 0 || s.Agent != "" && s.From == "" && s.View != ""
}

// buildRequest builds the request for the source's "records" or its "stream".
func (s Source) buildRequest(route string) (*request, error) {
	switch {
	case (s.Publication == "") == (s.Agent == ""):
		return nil, newInvalidValueError("exactly one of Publication and Agent must be set")
	case s.Slot != "" && s.Agent != "":
		return nil, newInvalidValueError("a Slot belongs to a Publication, not to an Agent")
	case s.PublicOnly && s.Slot == "":
		return nil, newInvalidValueError("PublicOnly needs a Slot")
	case s.AfterSeq != 0 && (s.Agent == "" || s.From != ""):
		return nil, newInvalidValueError("AfterSeq needs an Agent, and cannot be combined with From")
	}
	r := newRequest(http.MethodGet, "publications", s.Publication, route)
	if s.Agent != "" {
		r = newRequest(http.MethodGet, "agents", s.Agent, route)
	}
	r.query = url.Values{}
	switch {
	case s.Slot != "":
		r.query.Set("slot", s.Slot)
	case s.startsAfterSeq():
		r.query.Set("after_seq", strconv.FormatUint(s.AfterSeq, 10))
	default:
		r.query.Set("after_hlc", string(cmp.Or(s.From, Earliest)))
	}
	if s.Select != nil && s.Slot == "" {
		selection, err := marshal(s.Select)
		if err != nil {
			return nil, err
		}
		r.query.Set("select", string(selection))
	}
	if s.Compact {
		r.query.Set("compact", "true")
	}
	if s.View != "" {
		r.query.Set("view", s.View)
	}
	return r, nil
}
