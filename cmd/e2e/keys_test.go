package e2e

import (
	"bytes"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/plaitlog/plait/cmd/e2e/fixture"
	"github.com/plaitlog/plait/cmd/e2e/probe"
	"github.com/plaitlog/plait/raftlog/problem"
)

func TestANewKeyWorksAtOnceOnEveryNodeAndShowsItsTokenOnce(t *testing.T) {
	a, b, c := useSharedCluster(t)
	agent, pub, _ := createFeed(a)
	for range 10 {
		key := a.CreateKey(M{"name": "courier", "write": list(agent), "consume": list(pub.Name), "party": "oak"})
		expected := M{
			"id": key.Str("id"), "name": "courier", "write": list(agent), "read": []string{}, "consume": list(pub.ID), "party": "oak",
			"admin": false, "all_parties": false, "session": false, "expires_at_ms": nil, "token": probe.Absent,
		}
		b.WithToken(key.Token).Get("/v1/me").ExpectOK().ExpectFields(expected)
		c.WithToken(key.Token).WriteRecord(agent, oakAudience)
		c.Get(key.Path).ExpectOK().ExpectFields(expected)
	}
}

func TestGlobsSupportOnlyTheAsterisk(t *testing.T) {
	a, b, _ := useSharedCluster(t)
	p := newName("glob")
	writer := b.WithToken(a.CreateKey(M{"write": list(p+".eu.*", "*."+p+".log", p+":exact")}).Token)
	for _, agent := range list(p+".eu.", p+".eu.fr.paris", "x."+p+".log", p+":exact") {
		writer.WriteRecord(agent)
	}
	for _, agent := range list(p+".eu", p+"xeu.fr", "x"+p+".eu.fr", "x."+p+".logs", p+":exactly", p+":EXACT") {
		writer.Post(recordsPath(agent), M{"payload": 1}).ExpectProblem(problem.Forbidden)
	}
}

func TestABatchNeedsTheRightToEveryAgentInIt(t *testing.T) {
	a, b, _ := useSharedCluster(t)
	mine, theirs := newName("mine"), newName("theirs")
	batch := []M{{"agent_id": mine, "payload": 1}, {"agent_id": theirs, "payload": 1}}
	b.WithToken(a.CreateKey(M{"write": list(mine)}).Token).Post(batchPath, M{"records": batch}).ExpectProblem(problem.Forbidden).ExpectFields(M{"index": 1})
	a.Get(agentPath(mine)).ExpectProblem(problem.NotFound)
}

func TestAGrantFollowsThePublicationAndNotItsName(t *testing.T) {
	a, b, _ := useSharedCluster(t)
	agent, pub, _ := createFeed(a)
	consumer := b.WithToken(a.CreateKey(M{"consume": list(pub.Name)}).Token)
	a.Patch(pub.Path, M{"name": newName("renamed")}).ExpectOK()
	a.Post("/v1/publications", M{"name": pub.Name, "agents": list(agent)}).ExpectStatus(201)
	consumer.Get(pub.RecordsPath).ExpectOK()
	consumer.Get("/v1/publications/" + pub.Name + "/records").ExpectProblem(problem.Forbidden)
	a.Post("/v1/keys", M{"name": "typo", "consume": list("no-such-feed")}).ExpectProblem(problem.NotFound, "no-such-feed")
	consumer.Get("/v1/me").ExpectFields(M{"consume": list(pub.ID)})
	a.Delete(pub.Path).ExpectStatus(204)
	consumer.Get("/v1/me").ExpectFields(M{"consume.#": 0})
}

// openEveryStreamKind opens each kind of stream, on each node, with one token.
func openEveryStreamKind(nodes []probe.Client, token, agent string, pub probe.Publication) []*probe.Stream {
	var streams []*probe.Stream
	for _, c := range nodes {
		c = c.WithToken(token)
		for _, path := range list(c.CreateSlot(pub).StreamPath, addQuery(pub.StreamPath, "after_hlc", 0), addQuery(agentStreamPath(agent), "after_seq", 0), changesPath) {
			streams = append(streams, c.OpenStream(path))
		}
	}
	return streams
}

func TestRevokingAKeyEndsItsStreamsAndSessionsOnEveryNode(t *testing.T) {
	a, b, c := useSharedCluster(t)
	nodes := []probe.Client{a, b, c}
	agent, pub, _ := createFeed(a)
	rights := M{"read": list(agent), "consume": list(pub.ID)}
	key := a.CreateKey(rights)
	session := b.WithToken(key.Token).CreateSession(rights)
	streams := append(openEveryStreamKind(nodes, key.Token, agent, pub), openEveryStreamKind(nodes, session.Token, agent, pub)...)

	c.Delete(key.Path).ExpectStatus(204)
	a.WriteRecord(agent)
	expectWithinLatencyLimit(t, "closing the streams", func() {
		for _, s := range streams {
			s.ExpectClosed("revoked").ExpectFields(M{"retry": false})
		}
	})
	for _, node := range nodes {
		node.WithToken(key.Token).Get(recordsPath(agent)).ExpectProblem(problem.Unauthorized)
		node.WithToken(session.Token).Get(recordsPath(agent)).ExpectProblem(problem.Unauthorized)
	}
	a.Get(key.Path).ExpectProblem(problem.NotFound)
}

func TestALongPollReturnsNothingWrittenAfterItsKeyWasRevoked(t *testing.T) {
	a, b, _ := useSharedCluster(t)
	agent := newName("vault")
	a.WriteRecord(agent)
	key := a.CreateKey(M{"read": list(agent)})
	var response probe.Response
	wait := startConcurrently(t, 1, func(int) (err error) {
		response, err = b.WithToken(key.Token).TryRequest("GET", addQuery(recordsPath(agent), "after_seq", 1, "wait", "30s"), nil)
		return err
	})
	b.WithToken(key.Token).Get(addQuery(recordsPath(agent), "after_seq", 1, "wait", "200ms")).ExpectOK()
	a.Delete(key.Path).ExpectStatus(204)
	a.WriteRecord(agent)
	wait()
	response.ExpectProblem(problem.Unauthorized)
}

func TestAKeyEndsWhenItExpiresAndNoSooner(t *testing.T) {
	a, b, c := useSharedCluster(t)
	agent := newName("vault")
	// It must outlast the three requests that follow.
	key := a.CreateKey(M{"read": list(agent), "ttl_s": latencyLimit.Seconds()})
	key.ExpectFields(M{"expires_at_ms": key.Int("created_at_ms") + latencyLimit.Milliseconds()})
	session := a.WithToken(key.Token).CreateSession(M{"read": list(agent)})
	streams := []*probe.Stream{b.WithToken(key.Token).OpenStream(addQuery(agentStreamPath(agent), "after_seq", 0)), c.WithToken(session.Token).OpenStream(changesPath)}
	for _, s := range streams {
		s.ExpectClosed("expired")
		// The log's clock may run a little ahead of ours.
		if late := time.Since(time.UnixMilli(key.Int("expires_at_ms"))); late < -time.Second/2 || late > latencyLimit {
			t.Fatalf("the stream ended %s after the key", late)
		}
	}
	b.WithToken(key.Token).Get("/v1/me").ExpectProblem(problem.Unauthorized)
	c.WithToken(session.Token).Get("/v1/me").ExpectProblem(problem.Unauthorized)
}

func TestTokensAreNeitherStoredNorLogged(t *testing.T) {
	t.Parallel()
	cluster := fixture.Start(t, 1)
	node, c := cluster.Nodes[0], cluster.NewFirstClient()
	key := c.CreateKey(M{"name": "findable-name", "read": list("*")})
	session := c.WithToken(key.Token).CreateSession(M{"read": list("*")})
	c.WithToken("").OpenStream(addQuery(changesPath, "access_token", session.Token))
	c.WithToken("").Get(addQuery("/v1/nowhere", "access_token", session.Token))
	responses := c.WithToken("").Get(addQuery("/v1/me", "access_token", key.Token)).Raw + c.Get("/v1/keys").Raw + c.Get("/metrics").Raw
	requireNoError(t, node.Stop())

	var stored bytes.Buffer
	requireNoError(t, filepath.WalkDir(node.Dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := os.ReadFile(path)
		stored.Write(content)
		return err
	}))
	if !strings.Contains(stored.String(), "findable-name") {
		t.Fatal("the key name is not in the data directory, so the search for tokens is inconclusive")
	}
	for location, content := range map[string]string{"the data directory": stored.String(), "the log": node.Log(), "a response": responses} {
		for _, token := range list(cluster.RootKey, key.Token, session.Token) {
			if strings.Contains(content, token[len(token)-16:]) {
				t.Errorf("%s contains a token", location)
			}
		}
	}
}
