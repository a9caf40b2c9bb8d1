package node

import (
	"context"
	"errors"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"paddock.dev/paddock/internal/storage"
	"paddock.dev/paddock/internal/storage/space"
)

const (
	collectInterval = time.Minute

	// imageRetention is how long an image that nothing needs is kept, in case it is wanted again.
	imageRetention = 7 * 24 * time.Hour
	// With less than lowDiskBytes free it is shortRetention, which covers a Pod that is starting.
	shortRetention = 10 * time.Minute
	lowDiskBytes   = 5 << 30
)

// guardDisk keeps each namespace to its share of the disk.
func (d *daemon) guardDisk(ctx context.Context) error {
	d.parts.Space.Run(ctx, func() []space.Holding {
		claims := storage.Holdings(ctx, d.cache, d.cfg.Name, d.cfg.path(storageDir))
		return slices.Concat(claims, d.parts.Snapshots.Holdings(), d.pods.Holdings())
	}, d.pods.Stall)
	return nil
}

// collect removes the images and builds of gVisor that no sandbox or snapshot needs.
func (d *daemon) collect(ctx context.Context) error {
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		retention := imageRetention
		if space.Check(d.cfg.DataDir, lowDiskBytes) != nil {
			retention = shortRetention
		}
		err := errors.Join(
			d.parts.Images.Collect(d.needed().Has, retention),
			d.parts.Snapshots.UnlessFetching(func() error { return d.parts.Host.Collect(d.needed().Has) }),
		)
		if err != nil {
			log.FromContext(ctx).Error(err, "Collecting unused images")
		}
	}, collectInterval)
	return nil
}

// needed holds the IDs of the builds and images that are in use.
func (d *daemon) needed() sets.Set[string] {
	needed := sets.New[string]()
	// Sandboxes on both sides, since state moves between them and snapshots in both directions.
	for _, contents := range slices.Concat(d.pods.Contents(), d.parts.Snapshots.Contents(), d.pods.Contents()) {
		needed.Insert(contents.Build)
		for _, c := range contents.Containers {
			needed.Insert(c.ImageID)
		}
	}
	return needed
}
