// Command paddock-bucket reads and writes a bucket for Paddock's nodes and server. It is a program
// of its own so that no paddock command pays for starting three clouds' SDKs.
//
//	paddock-bucket get|put|remove|list KEY
//
// The bucket's URL is in PADDOCK_BUCKET. Put reads HTTP's chunked encoding, so that the death of
// its writer cannot pass for the end of the object. List takes a prefix and prints a key a line.
package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http/httputil"
	"os"

	"gocloud.dev/blob"
	_ "gocloud.dev/blob/azureblob"
	_ "gocloud.dev/blob/fileblob"
	_ "gocloud.dev/blob/gcsblob"
	_ "gocloud.dev/blob/s3blob"
	"gocloud.dev/gcerrors"
)

func main() {
	if err := run(context.Background(), os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

var errUsage = errors.New("usage: paddock-bucket get|put|remove|list KEY")

func run(ctx context.Context, args []string) error {
	if len(args) != 2 {
		return errUsage
	}
	bucket, err := blob.OpenBucket(ctx, os.Getenv("PADDOCK_BUCKET"))
	if err != nil {
		return err
	}
	defer bucket.Close()
	switch key := args[1]; args[0] {
	case "get":
		return bucket.Download(ctx, key, os.Stdout, nil)
	case "put":
		return put(ctx, bucket, key)
	case "remove":
		if err := bucket.Delete(ctx, key); gcerrors.Code(err) != gcerrors.NotFound {
			return err
		}
		return nil
	case "list":
		return list(ctx, bucket, key)
	}
	return errUsage
}

func put(ctx context.Context, bucket *blob.Bucket, key string) error {
	ctx, abort := context.WithCancel(ctx)
	defer abort()
	object, err := bucket.NewWriter(ctx, key, &blob.WriterOptions{ContentType: "application/x-tar"})
	if err != nil {
		return err
	}
	if _, err := io.Copy(object, httputil.NewChunkedReader(os.Stdin)); err != nil {
		abort() // Close then discards what has been sent.
		_ = object.Close()
		return err
	}
	return object.Close()
}

func list(ctx context.Context, bucket *blob.Bucket, prefix string) error {
	out := bufio.NewWriter(os.Stdout)
	for objects := bucket.List(&blob.ListOptions{Prefix: prefix}); ; {
		object, err := objects.Next(ctx)
		if errors.Is(err, io.EOF) {
			return out.Flush()
		} else if err != nil {
			return err
		}
		fmt.Fprintln(out, object.Key)
	}
}
