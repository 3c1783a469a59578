package client

import (
	"context"
	"fmt"

	"github.com/plaitlog/plait/sdk/plait"
)

type clusterCommand struct {
	Options

	Status clusterStatus `cmd:"" default:"1" help:"Show the members, what is stored, and which slot holds how much of it."`
	Remove clusterRemove `cmd:"" help:"Remove a member from the cluster."`
}

func (*clusterCommand) Help() string {
	return `Examples:

    plait cluster status
    plait cluster remove node3`
}

type clusterStatus struct{}

func (*clusterStatus) Run(ctx context.Context, o *Options, client *plait.Client) error {
	status, err := client.Cluster(ctx)
	if err != nil {
		return err
	}
	if o.JSON {
		return printJSON(status)
	}
	members := table[plait.Member]{"NAME ROLE STATUS HTTP ADDRESS APPLIED STRANDS PUBLICATIONS SLOTS RELEASE LEVEL DISK_FREE RETAIN_AGE RETAIN_BYTES", func(m plait.Member) []any {
		role := "voter"
		if m.Name == status.Leader {
			role = "leader"
		} else if !m.Voter {
			role = "non-voter"
		}
		return []any{
			m.Name, role, m.Status, m.HTTP, m.Addr, m.AppliedIndex, m.Actors.Strands, m.Actors.Publications, m.Actors.Slots,
			m.Release, m.FeatureLevel, formatOptional(m.DiskFreeBytes, formatBytes, "0 B"),
			formatOptional(m.RetainAgeMs, formatAge, "unlimited"), formatOptional(m.RetainBytes, formatBytes, "unlimited"),
		}
	}}
	if err := members.printRows(status.Members...); err != nil {
		return err
	}
	if status.Leader == "" {
		fmt.Println("\nThere is no leader.")
	}
	fmt.Printf("\nStored: %s, cursors %d to %d\n", formatBytes(status.StoredBytes), status.Earliest, status.Head)
	fmt.Printf("Feature level: %d\n", status.FeatureLevel)
	if limits := status.Retention; limits.Disagreement {
		fmt.Printf("Warning: the voters' retention limits differ, so the most generous apply: age %s, bytes %s\n",
			formatOptional(&limits.AgeMs, formatAge, "unlimited"), formatOptional(&limits.Bytes, formatBytes, "unlimited"))
	}
	if len(status.ForeignNodes) > 0 {
		fmt.Printf("Warning: the nodes at %q have this cluster's secret, and belong to another cluster\n", status.ForeignNodes)
	}
	resolveName := newPublicationNameResolver(ctx, client)
	if status.ExpiredSlotCount > 0 {
		fmt.Printf("Expired slots: %d\n", status.ExpiredSlotCount)
	}
	if len(status.ExpiredSlots) > 0 {
		fmt.Println()
		expired := table[plait.ExpiredSlot]{"EXPIRED_SLOT ID PUBLICATION LOST_RECORDS", func(s plait.ExpiredSlot) []any {
			return []any{s.Name, s.SlotID, resolveName(s.PublicationID), s.LostRecords}
		}}
		if err := expired.printRows(status.ExpiredSlots...); err != nil {
			return err
		}
	}
	if len(status.Holds) == 0 {
		return nil
	}
	fmt.Println()
	holds := table[plait.Hold]{"SLOT ID PUBLICATION HOLDS", func(h plait.Hold) []any {
		return []any{h.Name, h.SlotID, resolveName(h.PublicationID), formatBytes(h.Bytes)}
	}}
	return holds.printRows(status.Holds...)
}

type clusterRemove struct {
	Name string `arg:"" help:"The member's name."`
}

func (c *clusterRemove) Run(ctx context.Context, client *plait.Client) error {
	return client.RemoveMember(ctx, c.Name)
}
