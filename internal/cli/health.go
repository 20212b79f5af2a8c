package cli

import (
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/preface/preface/config"
)

type healthCmd struct {
	adminFlags
	Live    bool          `help:"Ask only whether it is running, which a draining proxy still is."`
	Timeout time.Duration `default:"3s" help:"How long to wait for the answer."`
}

func (h *healthCmd) Run(c *console) error {
	base, err := h.base()
	if mistakes, ok := errors.AsType[*config.Error](err); ok && mistakes.Problems[0].File != "" {
		// A proxy outlives a broken edit of its file, and its probe must not end it.
		c.warn("trying %s, because the config cannot be read: %v", config.DefaultAdmin, err)
		base, err = "http://"+config.DefaultAdmin, nil
	}
	if err != nil {
		return err
	}
	path := "/readyz"
	if h.Live {
		path = "/healthz"
	}
	reply, err := newAdminClient(base, h.Timeout).call(http.MethodGet, path, nil)
	if err != nil {
		return err
	}
	if string(reply) != "ok\n" {
		return errors.New("what answers at the admin address is not preface")
	}
	_, err = fmt.Fprintln(c.stdout, "ok")
	return err
}
