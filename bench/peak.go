package main

import (
	"fmt"
	"os"
	"strings"
)

// notePeaks reports the most memory that the server and the node have resident during some work.
func (b *bench) notePeaks(during string, work trial) error {
	pids := []int{b.Component("paddock server"), b.Component("paddock node")}
	for _, pid := range pids {
		const resetPeak = "5" // See proc_pid_clear_refs(5).
		if err := os.WriteFile(fmt.Sprintf("/proc/%d/clear_refs", pid), []byte(resetPeak), 0); err != nil {
			return err
		}
	}
	if _, err := work(); err != nil {
		return fmt.Errorf("%s: %w", during, err)
	}
	mebibytes := make([]float64, len(pids))
	for i, pid := range pids {
		status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
		if err != nil {
			return err
		}
		_, peak, _ := strings.Cut(string(status), "VmHWM:")
		if _, err := fmt.Sscan(peak, &mebibytes[i]); err != nil {
			return fmt.Errorf("reading the peak of process %d: %w", pid, err)
		}
		mebibytes[i] /= 1024
	}
	b.note("%s, the server's memory peaks at %.1f MiB and the node's at %.1f MiB.", during, mebibytes[0], mebibytes[1])
	return nil
}
