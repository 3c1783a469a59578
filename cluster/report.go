package cluster

import (
	"context"
	"time"

	"github.com/plaitlog/plait/raftlog/consensus"
)

// reportTimeout is how long a report waits for the peers' current status.
const reportTimeout = 300 * time.Millisecond

// MemberReport is one member as this node sees it.
type MemberReport struct {
	consensus.Member
	Addr, HTTP string
	// State is "alive", "left" or "dead".
	State string
	// Status is its latest response, or nil if it has sent none.
	Status *Status
}

// Reporter describes the members to operators.
type Reporter struct {
	self            *localNode
	peers           *PeerTable
	members         memberLister
	refreshStatuses func(context.Context, time.Duration)
	source          statusSource
}

// ListMemberReports describes every member. It needs no quorum.
func (r *Reporter) ListMemberReports(ctx context.Context) []MemberReport {
	r.refreshStatuses(ctx, reportTimeout)
	var reports []MemberReport
	for _, m := range r.members.ListMembers() {
		p := r.peers.get(m.ID)
		report := MemberReport{Member: m, Addr: r.peers.getAddress(m.ID), HTTP: p.HTTP, State: "dead", Status: p.status}
		switch {
		case m.ID == r.self.id:
			report.HTTP, report.State, report.Status = r.self.config.HTTP, "alive", r.source.buildStatus(nil)
			if r.self.addr.IsValid() {
				report.Addr = r.self.addr.String()
			}
		case p.status.GetLeaving():
			report.State = "left"
		case p.isResponsive() || p.isAlive && p.status == nil:
			report.State = "alive"
		}
		reports = append(reports, report)
	}
	return reports
}
