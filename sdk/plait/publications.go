package plait

import (
	"context"
	"iter"
	"net/http"
)

// Publication is a named feed over some or all agents. A publication
// parameter accepts its name or its id.
type Publication struct {
	ID   string `json:"id"`
	Name string `json:"name"`
	// Agents is nil when the publication covers all of them.
	Agents      []string `json:"agents"`
	Enabled     bool     `json:"enabled"`
	CreatedAtMs int64    `json:"created_at_ms"`
	EventCount  uint64   `json:"event_count"`
	LastEventMs int64    `json:"last_event_ms,omitzero"`
}

// PublicationSpec is a publication to create.
type PublicationSpec struct {
	Name string `json:"name"`
	// Agents is nil to cover all of them. An empty list is rejected.
	Agents []string `json:"agents,omitzero"`
	// Enabled is true by default.
	Enabled *bool `json:"enabled,omitzero"`
}

// PublicationChange is a partial update: fields with their zero value are unchanged.
type PublicationChange struct {
	Name string `json:"name,omitzero"`
	// Agents replaces the list. A pointer to a nil slice covers all agents.
	Agents  *[]string `json:"agents,omitzero"`
	Enabled *bool     `json:"enabled,omitzero"`
}

// CreatePublication needs an admin key.
func (c *Client) CreatePublication(ctx context.Context, spec PublicationSpec) (Publication, error) {
	return c.requester.createResource[Publication](ctx, spec, "publications")
}

// Publication describes one publication.
func (c *Client) Publication(ctx context.Context, publication string) (Publication, error) {
	return c.requester.fetchJSON[Publication](ctx, newRequest(http.MethodGet, "publications", publication), nil)
}

// Publications lists those that the key may use.
func (c *Client) Publications(ctx context.Context) iter.Seq2[Publication, error] {
	return c.requester.listResources[Publication](ctx, "publications")
}

// UpdatePublication needs an admin key. New agents change the view.
func (c *Client) UpdatePublication(ctx context.Context, publication string, change PublicationChange) (Publication, error) {
	if change.Name != "" {
		// A retry would not find it under the old name.
		current, err := c.Publication(ctx, publication)
		if err != nil {
			return Publication{}, err
		}
		publication = current.ID
	}
	return c.requester.fetchJSON[Publication](ctx, newRequest(http.MethodPatch, "publications", publication), change)
}

// DeletePublication deletes its slots too, and ends their streams.
func (c *Client) DeletePublication(ctx context.Context, publication string) error {
	return c.requester.deleteResource(ctx, nil, "publications", publication)
}
