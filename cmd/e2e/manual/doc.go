// Package manual runs the commands and programs in the README and the tutorial, and checks the manual's links.
package manual
