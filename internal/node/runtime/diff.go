package runtime

// DiffRequest and DiffResult are those of package filediff in runtime/gvisor, which is another module.

// DiffRequest says what to compare.
type DiffRequest struct {
	From, To DiffSide
	// Path is a clean absolute path. Only what is at or below it is compared, and nothing in Ignore.
	Path   string
	Ignore []string
	// MaxChanges is how many to report.
	MaxChanges int
	// TextBytes is how much of the files' contents to report in all, and MaxFileBytes of one file.
	TextBytes, MaxFileBytes uint64
}

// DiffSide is a checkpoint's directory, and the root filesystem of each container's image by its name.
type DiffSide struct {
	Dir    string
	Images map[string]string
	// ImagesOnly leaves out all that the sandbox has written.
	ImagesOnly bool
}

// DiffResult has the changes in the order of their containers and paths.
type DiffResult struct {
	Changes   []FileChange
	Truncated bool
}

// FileChange is a path at which two checkpoints differ. A side that has nothing there is nil.
type FileChange struct {
	Container, Path string
	Before, After   *FileVersion
}

// FileVersion is a file in one checkpoint.
type FileVersion struct {
	Mode, UID, GID uint32
	Size           uint64
	Target         string
	// Text is nil unless a regular file is UTF-8, and the request's limits leave room for it.
	Text *string
}
