package mcp

import (
	"context"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	paddock "paddock.dev/paddock/client"
)

// These keep a diff from filling a model's context.
const maxChanges, maxPatchBytes = 200, 32 << 10

type pointView struct {
	Point     string                    `json:"point" jsonschema:"What rollback, diff, fork and snapshot take"`
	Type      agentsv1.PointType        `json:"type"`
	Reason    agentsv1.CheckpointReason `json:"reason,omitempty" jsonschema:"Why a checkpoint was taken. Rollback marks the state that a rollback left"`
	Time      string                    `json:"time"`
	FilesOnly bool                      `json:"files_only,omitempty" jsonschema:"It has no processes"`
}

func viewOfPoint(p agentsv1.Point) pointView {
	return pointView{p.Name, p.Type, p.Reason, p.Time.UTC().Format(time.RFC3339), p.FilesOnly}
}

func (t tools) checkpoint(ctx context.Context, namespace string, in sandboxInput) (pointView, error) {
	sb, err := t.use(ctx, namespace, in.Sandbox, 0)
	if err != nil {
		return pointView{}, err
	}
	taken, err := t.verbs.Checkpoint(ctx, client.ObjectKeyFromObject(sb))
	return viewOfPoint(taken), err
}

type historyOutput struct {
	Points     []pointView `json:"points" jsonschema:"Oldest first"`
	Incomplete bool        `json:"incomplete,omitempty" jsonschema:"A machine that may have more does not answer"`
	lossNotice
}

func (t tools) history(ctx context.Context, namespace string, in sandboxInput) (historyOutput, error) {
	sb, err := t.find(ctx, namespace, in.Sandbox)
	if err != nil {
		return historyOutput{}, err
	}
	history, err := t.verbs.History(ctx, client.ObjectKeyFromObject(sb))
	if err != nil {
		return historyOutput{}, err
	}
	out := historyOutput{Points: []pointView{}, Incomplete: len(history.UnreachableNodes) > 0, lossNotice: noticeOf(sb)}
	for _, p := range history.Points {
		out.Points = append(out.Points, viewOfPoint(p))
	}
	return out, nil
}

type rollbackInput struct {
	sandboxInput
	To        string `json:"to" jsonschema:"A point from checkpoint or history, a time ago such as 5m, or the name of one of the sandbox's forks"`
	FilesOnly bool   `json:"files_only,omitempty" jsonschema:"Take only the files, and start no process but the sandbox's own command"`
}

func (t tools) rollback(ctx context.Context, namespace string, in rollbackInput) (sandboxView, error) {
	sb, err := t.use(ctx, namespace, in.Sandbox, 0)
	if err != nil {
		return sandboxView{}, err
	}
	return viewed(t.verbs.Rollback(ctx, client.ObjectKeyFromObject(sb), paddock.RollbackOptions{To: in.To, FilesOnly: in.FilesOnly}))
}

func (t tools) restart(ctx context.Context, namespace string, in sandboxInput) (sandboxView, error) {
	sb, err := t.use(ctx, namespace, in.Sandbox, 0)
	if err != nil {
		return sandboxView{}, err
	}
	return viewed(t.verbs.Restart(ctx, client.ObjectKeyFromObject(sb)))
}

type diffInput struct {
	sandboxInput
	From  string `json:"from,omitempty" jsonschema:"A point, as rollback takes. Default: the sandbox's image, or its present state if to is given"`
	To    string `json:"to,omitempty" jsonschema:"Another point. Default: the sandbox's present state"`
	Path  string `json:"path,omitempty" jsonschema:"Compare only this file or directory"`
	Patch bool   `json:"patch,omitempty" jsonschema:"Also show the changes to text files"`
}

type changeView struct {
	Path   string              `json:"path" jsonschema:"That of a directory ends in a slash"`
	Change agentsv1.ChangeType `json:"change"`
	Detail string              `json:"detail,omitempty"`
	Patch  string              `json:"patch,omitempty"`
}

type diffOutput struct {
	Changes   []changeView `json:"changes"`
	Truncated bool         `json:"truncated,omitempty" jsonschema:"Changes or patches were left out. Give a narrower path"`
}

func (t tools) diff(ctx context.Context, namespace string, in diffInput) (diffOutput, error) {
	sb, err := t.use(ctx, namespace, in.Sandbox, 0)
	if err != nil {
		return diffOutput{}, err
	}
	opts := agentsv1.SandboxDiffOptions{From: in.From, FromImage: in.From == "" && in.To == "", To: in.To, Path: in.Path, Patch: in.Patch}
	result, err := t.verbs.Diff(ctx, client.ObjectKeyFromObject(sb), opts)
	if err != nil {
		return diffOutput{}, err
	}
	return viewOfDiff(result), nil
}

func viewOfDiff(result *agentsv1.SandboxDiffResult) diffOutput {
	out, room := diffOutput{Changes: []changeView{}, Truncated: result.Truncated || len(result.Changes) > maxChanges}, maxPatchBytes
	for _, change := range result.Changes[:min(len(result.Changes), maxChanges)] {
		view := changeView{Path: change.FullPath(), Change: change.Change, Detail: change.Detail}
		if len(change.Patch) <= room {
			view.Patch, room = change.Patch, room-len(change.Patch)
		} else {
			out.Truncated = true
		}
		out.Changes = append(out.Changes, view)
	}
	return out
}
