package cli

import (
	"fmt"
	"runtime"
	"runtime/debug"
)

type versionCmd struct{}

func (versionCmd) Run(c *console) error {
	_, err := fmt.Fprintln(c.stdout, versionLine(c.version))
	return err
}

func versionLine(version string) string {
	return fmt.Sprintf("preface %s (%s, %s/%s)", version, runtime.Version(), runtime.GOOS, runtime.GOARCH)
}

// buildVersion prefers the linker's word, then the module's version, then the commit.
func buildVersion(linked string) string {
	if linked != "" {
		return linked
	}
	info, ok := debug.ReadBuildInfo()
	if !ok {
		return "devel"
	}
	if v := info.Main.Version; v != "" && v != "(devel)" {
		return v
	}
	version, dirty := "devel", ""
	for _, s := range info.Settings {
		if s.Key == "vcs.revision" {
			version = fmt.Sprintf("%.12s", s.Value)
		} else if s.Key == "vcs.modified" && s.Value == "true" {
			dirty = "+dirty"
		}
	}
	return version + dirty
}
