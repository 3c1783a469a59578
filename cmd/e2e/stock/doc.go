// Package stock tests the server with unmodified third-party clients: Python's requests, SSE libraries, nginx and Chromium.
package stock
