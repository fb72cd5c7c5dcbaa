// Package workspace reads a workspace's agent files, skills and settings.
package workspace
