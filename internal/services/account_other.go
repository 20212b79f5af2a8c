//go:build !linux

package services

import (
	"syscall"
	"testing"
)

func attached() *syscall.SysProcAttr { return nil }

func unprivileged(testing.TB, string) *syscall.SysProcAttr { return nil }
