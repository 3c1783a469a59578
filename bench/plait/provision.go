package plait

import (
	"context"
	"net/http"
	"strconv"
	"sync"

	"github.com/plaitlog/plait/bench/load"
)

// maxCoveredAgents is the maximum length of a publication's agent list.
const maxCoveredAgents = 10_000

type jsonObject = map[string]any

// createResponse holds the fields used from a new publication, slot or key.
type createResponse struct {
	ID    string `json:"id"`
	Token string `json:"token"`
}

// resources tracks the publications and keys that a trial creates.
type resources struct {
	prefix       string // of every agent, publication and key name
	publications []string
	// An empty token selects the admin key.
	writeToken string
	readTokens []string // indexed by group

	mu           sync.Mutex
	createdPaths []string // guarded by mu
}

// provision creates the publications and keys that params requires.
func (r *resources) provision(ctx context.Context, admin Admin, params load.Params) error {
	r.publications = make([]string, 1)
	if params.Partitioning == load.ByAgent {
		r.publications = make([]string, params.GroupCount)
	}
	err := load.RunParallel(len(r.publications), func(i int) error { return r.createPublication(ctx, admin, i, params.AgentCount) })
	if err != nil {
		return err
	}

	r.readTokens = make([]string, params.GroupCount)
	if !params.ScopedKey && params.Partitioning != load.ByParty {
		return nil
	}
	key, err := r.createResource(ctx, admin, "/v1/keys", jsonObject{"name": r.prefix + "writer", "write": []string{r.prefix + "*"}})
	if err != nil {
		return err
	}
	r.writeToken = key.Token
	return load.RunParallel(params.GroupCount, func(group int) error {
		request := jsonObject{"name": r.prefix + "reader-" + strconv.Itoa(group), "consume": []string{r.getPublication(group)}}
		if params.Partitioning == load.ByParty {
			request["party"] = string(appendParty(nil, group))
		}
		key, err := r.createResource(ctx, admin, "/v1/keys", request)
		r.readTokens[group] = key.Token
		return err
	})
}

func (r *resources) createPublication(ctx context.Context, admin Admin, index, agentCount int) error {
	var agents []string
	for agent := index; agent < agentCount; agent += len(r.publications) {
		agents = append(agents, r.prefix+strconv.Itoa(agent))
	}
	if len(agents) > maxCoveredAgents {
		agents = nil
	}
	request := jsonObject{"name": r.prefix + "feed-" + strconv.Itoa(index), "agents": agents}
	publication, err := r.createResource(ctx, admin, "/v1/publications", request)
	r.publications[index] = publication.ID
	return err
}

func (r *resources) createResource(ctx context.Context, admin Admin, path string, request jsonObject) (createResponse, error) {
	var response createResponse
	if err := admin.sendJSON(ctx, http.MethodPost, path, request, &response); err != nil {
		return response, err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.createdPaths = append(r.createdPaths, path+"/"+response.ID)
	return response, nil
}

// deleteAll deletes the created resources. It must not run concurrently with provision.
func (r *resources) deleteAll(ctx context.Context, admin Admin) error {
	return load.RunParallel(len(r.createdPaths), func(i int) error {
		return admin.sendJSON(ctx, http.MethodDelete, r.createdPaths[i], nil, nil)
	})
}

func (r *resources) getPublication(group int) string {
	return r.publications[group%len(r.publications)]
}

func appendParty(dst []byte, group int) []byte {
	return strconv.AppendInt(append(dst, "tenant-"...), int64(group), 10)
}
