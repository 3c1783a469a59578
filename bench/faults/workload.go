//go:build linux

package main

import "time"

// workload is the set of clients that run during the faults.
type workload struct {
	// load runs the clients that stop before the final checks, and readers those that stop after them.
	load, readers *taskGroup

	archive        *archive
	writer         *writer
	register       *register
	contestedSlots *contestedSlots
	abandonedSlot  *abandonedSlot
	admin          *admin
	consumers      []*consumer
}

// start creates the clients and starts them. interval is the mean delay between one client's requests.
func (w *workload) start(report *reporter, client *client, nodes []*node, interval time.Duration) {
	w.archive = newArchive(report, client)
	w.abandonedSlot = newAbandonedSlot(report, client, w.archive)
	w.writer = &writer{report: report, client: client}
	w.register = &register{report: report, client: client, writer: w.writer}
	w.contestedSlots = newContestedSlots(report, client, &w.writer.maxAckedCursor)
	w.admin = &admin{report: report, client: client, shouldExist: map[string]bool{}}
	recreated := &recreatedSlot{report: report, client: client, ackCursor: w.contestedSlots.startCursor}

	client.createResource(publicationsPath, object{"name": "some", "agents": agents[:2]})
	for _, config := range consumerConfigs {
		c := &consumer{consumerConfig: config, report: report, client: client, archive: w.archive, readers: w.readers, interval: interval}
		w.consumers = append(w.consumers, c)
		c.start(w.load.ctx)
	}
	sendWrite := func(n *node) { w.writer.sendRandomWrite(w.load.ctx, n, 2*interval) }
	// Each node has its own clients, so that a hung node does not block the load on the others.
	for _, n := range nodes {
		for _, step := range []func(*node){sendWrite, sendWrite, w.register.runRandomOperation, w.contestedSlots.runRandomOperation} {
			w.load.startLoop(interval, func() {
				if n.isMember.Load() {
					step(n)
				}
			})
		}
	}
	w.load.startLoop(4*interval, w.admin.runRandomOperation)
	w.load.startLoop(4*interval, recreated.runLifeCycle)
}

// stopAndCheck stops the load, and compares everything that the clients observed with the log.
func (w *workload) stopAndCheck(members []*node, outputDir string) {
	w.load.cancelAndWait()
	w.contestedSlots.readFinalStates()
	w.writer.resendTrimmedWrites(members)
	w.archive.auditReplicas(members)
	log := w.archive.getRecords()
	w.writer.checkWrites(log)
	w.register.checkHistory(log, outputDir)
	w.contestedSlots.checkHistories(outputDir)
	w.admin.enablePublication()
	for _, c := range w.consumers {
		c.checkDelivery(log)
	}
	w.abandonedSlot.checkLostRecords(members)
	w.admin.checkResources(members)
}
