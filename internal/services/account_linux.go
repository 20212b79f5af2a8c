package services

import (
	"os"
	"syscall"
	"testing"
)

// attached makes a server end with the test process, even if that is killed.
func attached() *syscall.SysProcAttr { return &syscall.SysProcAttr{Pdeathsig: syscall.SIGQUIT} }

// unprivileged gives dir to the account that PostgreSQL will run as, which cannot be root.
func unprivileged(t testing.TB, dir string) *syscall.SysProcAttr {
	t.Helper()
	const nobody = 65534
	account := attached()
	if os.Geteuid() == 0 {
		if err := os.Chown(dir, nobody, nobody); err != nil {
			t.Fatal(err)
		}
		account.Credential = &syscall.Credential{Uid: nobody, Gid: nobody}
	}
	return account
}
