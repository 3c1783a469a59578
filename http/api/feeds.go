package api

import (
	"cmp"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/plaitlog/plait/actors/service"
	"github.com/plaitlog/plait/cluster"
	"github.com/plaitlog/plait/http/sse"
	"github.com/plaitlog/plait/raftlog/problem"
	"github.com/plaitlog/plait/raftlog/record"
	"github.com/plaitlog/plait/raftlog/state"
	"github.com/plaitlog/plait/raftlog/view"
)

const maxWait = 5 * time.Minute

// feedHandler serves history pages and streams.
type feedHandler struct {
	feeds  *service.Feeds
	levels *cluster.FeatureLevels
}

// parseFeedRequest parses what history and streams have in common.
func (c *request) parseFeedRequest() (r *state.FeedRequest, err error) {
	q := c.query
	r = &state.FeedRequest{Key: c.key, Publication: c.r.PathValue("pub"), Slot: q.Get("slot"), View: q.Get("view")}
	if c.r.PathValue("agent") != "" {
		if r.Agent, err = c.getReadableAgent(); err != nil {
			return nil, err
		}
	}
	for _, pair := range [][2]string{{"slot", "after_hlc"}, {"slot", "select"}, {"after_seq", "after_hlc"}} {
		if q.Has(pair[0]) && q.Has(pair[1]) {
			return nil, problem.New(problem.InvalidValue, "%s and %s are mutually exclusive: give one of them", pair[0], pair[1])
		}
	}
	if r.IsCompact, err = c.parseBool("compact", false); err != nil {
		return nil, err
	}
	if q.Has("after_hlc") {
		if r.After, err = state.ParsePosition("after_hlc", q.Get("after_hlc")); err != nil {
			return nil, err
		}
	}
	if r.AfterSeq, err = parseOptionalUint("after_seq", q.Get("after_seq")); err != nil || !q.Has("select") {
		return r, err
	}
	var spec view.Spec
	if err := unmarshalStrictly("select", []byte(q.Get("select")), &spec); err != nil {
		return nil, err
	}
	if r.Select, err = spec.Compile(); err != nil {
		return nil, err
	}
	return r, r.CheckCompactable(r.Select)
}

// parseOptionalUint returns nil for empty text.
func parseOptionalUint(field, text string) (*uint64, error) {
	if text == "" {
		return nil, nil
	}
	n, err := strconv.ParseUint(text, 10, 64)
	if err != nil {
		return nil, problem.New(problem.InvalidValue, "%s is %.40q: it must be a whole number, 0 or more", field, text)
	}
	return &n, nil
}

func (h *feedHandler) readPage(c *request) error {
	r, err := c.parseFeedRequest()
	if err != nil {
		return err
	}
	limit, err := c.parseLimit()
	if err != nil {
		return err
	}
	var wait time.Duration
	if c.query.Has("wait") {
		if wait, err = time.ParseDuration(c.query.Get("wait")); err != nil || wait < 0 || wait > maxWait {
			return problem.New(problem.InvalidValue, "wait must be a time with its unit, such as 30s, and at most %.0fm", maxWait.Minutes())
		}
	}
	w := pageWriter{request: c}
	defer w.release()
	var page service.Page
	switch before, isDescending, parseErr := c.parseOrder(r); {
	case parseErr != nil:
		return parseErr
	case isDescending:
		page, err = h.feeds.ReadPageBackward(c.r.Context(), r, before, limit, &w)
	default:
		page, err = h.feeds.ReadPage(c.r.Context(), r, limit, wait, &w)
	}
	if err == nil {
		w.finish(page)
	}
	return c.closeIfOverloaded(err)
}

// closeIfOverloaded keeps the readers that a quota rejects from holding the node's connections instead.
func (c *request) closeIfOverloaded(err error) error {
	if problem.Is(err, problem.Overloaded) && c.r.ProtoMajor == 1 {
		c.w.Header().Set("Connection", "close")
	}
	return err
}

// parseOrder returns, for order=desc, the position before which the page begins.
func (c *request) parseOrder(r *state.FeedRequest) (before state.Position, isDescending bool, err error) {
	q := c.query
	switch order := cmp.Or(q.Get("order"), "asc"); {
	case order != "asc" && order != "desc":
		return before, false, problem.New(problem.InvalidValue, "order is %.40q: it must be asc or desc", order)
	case order == "asc" && q.Has("before_hlc"):
		return before, false, problem.New(problem.InvalidValue, "before_hlc needs order=desc")
	case order == "asc":
		return before, false, nil
	}
	for _, name := range []string{"compact", "slot", "wait", "after_hlc", "after_seq"} {
		if q.Has(name) && (name != "compact" || r.IsCompact) {
			return before, false, problem.New(problem.InvalidValue, "order=desc and %s are mutually exclusive: give one of them", name)
		}
	}
	before, err = state.ParsePosition("before_hlc", cmp.Or(q.Get("before_hlc"), "latest"))
	return before, true, err
}

func (h *feedHandler) streamFeed(c *request) error {
	r, err := c.parseFeedRequest()
	if err != nil {
		return err
	}
	if text := cmp.Or(c.r.Header.Get("Last-Event-ID"), c.query.Get("lastEventId")); text != "" {
		id, err := state.ParseEventID("Last-Event-ID", text)
		if err != nil {
			return err
		}
		r.LastEventID = &id
	}
	if r.Slot == "" && r.AfterSeq == nil && r.LastEventID == nil && !c.query.Has("after_hlc") {
		alternative := "slot"
		if r.Agent != "" {
			alternative = "after_seq"
		}
		return problem.New(problem.InvalidValue, "a start position is required: give %s, or after_hlc with a cursor, a time, \"earliest\" or \"latest\"", alternative)
	}
	return h.serveStream(c, r)
}

func (h *feedHandler) streamChanges(c *request) error {
	r, err := c.parseFeedRequest()
	if err != nil {
		return err
	}
	if r.IsLive, r.After = true, state.Latest; c.query.Has("agents") {
		r.Agents = strings.Split(c.query.Get("agents"), ",")
	}
	if err := (&state.PublicationChanges{Agents: r.Agents}).Check(); err != nil {
		return err
	}
	for _, agent := range r.Agents {
		if err := record.CheckAgent(agent); err != nil {
			return err
		}
	}
	return h.serveStream(c, r)
}

func (h *feedHandler) serveStream(c *request, r *state.FeedRequest) error {
	// The router matches HEAD as GET, and a HEAD must not take over a slot.
	if c.r.Method != http.MethodGet {
		writeMethodNotAllowed(c.w, c.r, http.MethodGet)
		return nil
	}
	isBatched := c.query.Has("format")
	if format := c.query.Get("format"); isBatched && format != "batch" {
		return problem.New(problem.InvalidValue, "format is %.40q: it must be batch, or be omitted", format)
	} else if isBatched {
		if err := h.levels.RequireLevel(c.r.Context(), 2); err != nil {
			return err
		}
	}
	stream, err := h.feeds.OpenStream(c.r.Context(), r)
	if err == nil {
		sse.Serve(c.w, c.r, stream, isBatched)
	}
	return c.closeIfOverloaded(err)
}
