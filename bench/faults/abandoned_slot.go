//go:build linux

package main

// abandonedSlot never advances, so its lost_records must count every trim of the run exactly once.
type abandonedSlot struct {
	report  *reporter
	client  *client
	archive *archive
	path    string
}

// newAbandonedSlot creates the slot with a session, whose slots do not block retention.
func newAbandonedSlot(report *reporter, client *client, archive *archive) *abandonedSlot {
	session := client.createSession(object{"consume": []string{"everything"}, "all_parties": true})
	_, path := client.createSlot(fullPublicationPath, object{"name": "abandoned"}, session...)
	return &abandonedSlot{report, client, archive, path}
}

func (s *abandonedSlot) checkLostRecords(members []*node) {
	for _, n := range members {
		getTrimmedCursor := func() uint64 { return s.client.getWithRetry(n, clusterPath).Get("earliest").Uint() }
		s.report.waitUntil(availability, "retention to become idle", func() bool {
			trimmedCursor, slot := getTrimmedCursor(), s.client.getWithRetry(n, s.path)
			if getTrimmedCursor() != trimmedCursor {
				return false
			}
			s.archive.checkLostRecords(slot, trimmedCursor)
			return true
		})
	}
}
