//go:build unix

package servers

import (
	"os/exec"
	"syscall"
)

// startGroup makes a process group for cmd. Its leader kills it all, with what a
// launcher such as npx has started, once end is called or this process is gone.
func startGroup(cmd *exec.Cmd) (end func(), err error) {
	leader := exec.Command("/bin/sh", "-c", `trap "" HUP INT TERM; read -r line; kill -s KILL 0`)
	leader.Env, leader.SysProcAttr = []string{}, &syscall.SysProcAttr{Setpgid: true}
	lifeline, err := leader.StdinPipe()
	if err != nil {
		return nil, err
	}
	if err := leader.Start(); err != nil {
		return nil, err
	}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pgid: leader.Process.Pid}
	return func() {
		_ = lifeline.Close()
		_ = leader.Wait()
	}, nil
}
