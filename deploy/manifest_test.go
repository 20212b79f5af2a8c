package deploy

import (
	"os"
	"path/filepath"
	"testing"

	"go.yaml.in/yaml/v4"
)

// An object is the parts of a ConfigMap or a Deployment that the tests act on.
type object struct {
	Kind     string
	Metadata struct{ Name string }
	Data     map[string]string
	Spec     struct {
		Template struct {
			Metadata struct{ Annotations map[string]string }
			Spec     pod
		}
	}
}

type pod struct {
	Grace      int         `yaml:"terminationGracePeriodSeconds"`
	Sidecars   []container `yaml:"initContainers"`
	Containers []container
	Volumes    []struct {
		Name      string
		ConfigMap struct{ Name string } `yaml:"configMap"`
	}
}

type container struct {
	RestartPolicy string `yaml:"restartPolicy"`
	Args          []string
	Env           []struct{ Name, Value string }
	Ports         []struct {
		Name   string
		Number string `yaml:"containerPort"`
	}
	Startup   probe `yaml:"startupProbe"`
	Readiness probe `yaml:"readinessProbe"`
	Liveness  probe `yaml:"livenessProbe"`
	Mounts    []struct {
		Name    string
		Path    string `yaml:"mountPath"`
		SubPath string `yaml:"subPath"`
	} `yaml:"volumeMounts"`
}

type probe struct {
	Get struct{ Path, Port string } `yaml:"httpGet"`
}

// port resolves a port's name to its number.
func (c container) port(name string) string {
	for _, p := range c.Ports {
		if p.Name == name {
			return p.Number
		}
	}
	return name
}

func readManifest(t *testing.T) (configMap, deployment object) {
	t.Helper()
	f, err := os.Open("sidecar.yaml")
	must(t, err)
	defer f.Close()
	d := yaml.NewDecoder(f)
	must(t, d.Decode(&configMap))
	must(t, d.Decode(&deployment))
	if configMap.Kind != "ConfigMap" || deployment.Kind != "Deployment" {
		t.Fatalf("the manifest holds a %s and a %s", configMap.Kind, deployment.Kind)
	}
	return configMap, deployment
}

// project writes a ConfigMap's files as the kubelet does: in a new folder, to
// which it then swaps the link that the visible names go through.
func project(t *testing.T, dir string, files map[string]string) {
	t.Helper()
	version, err := os.MkdirTemp(dir, "..version")
	must(t, err)
	for name, text := range files {
		must(t, os.WriteFile(filepath.Join(version, name), []byte(text), 0o600))
		if err := os.Symlink(filepath.Join("..data", name), filepath.Join(dir, name)); !os.IsExist(err) {
			must(t, err)
		}
	}
	must(t, os.Symlink(filepath.Base(version), filepath.Join(dir, "..data_tmp")))
	must(t, os.Rename(filepath.Join(dir, "..data_tmp"), filepath.Join(dir, "..data")))
}
