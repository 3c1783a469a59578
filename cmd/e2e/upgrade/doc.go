// Package upgrade tests a rolling upgrade from the first release, and that release's clients against this server.
//
// It builds the first release from git history into bin/, so it needs a full clone, git, tar and npm.
package upgrade
