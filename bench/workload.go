package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"strconv"
	"syscall"
	"time"
)

// heapServer fills its heap with bytes that do not compress, then answers each connection with its size.
const heapServer = `
import os, socket, sys
heap = os.urandom(1 << 20) * int(sys.argv[1])
server = socket.create_server(("", 8000))
while True:
    with server.accept()[0] as client:
        client.sendall(str(len(heap) >> 20).encode())
`

func serverCommand(heapMiB int) []string {
	return []string{"python3", "-c", heapServer, strconv.Itoa(heapMiB)}
}

// ask gets one answer from a heapServer.
func ask(ctx context.Context, host string, heapMiB int) error {
	conn, err := (&net.Dialer{Timeout: time.Minute}).DialContext(ctx, "tcp", net.JoinHostPort(host, "8000"))
	if err != nil {
		return err
	}
	defer conn.Close()
	answer, err := io.ReadAll(conn)
	if err == nil && string(answer) != strconv.Itoa(heapMiB) {
		return fmt.Errorf("%s answered %q", host, answer)
	}
	return err
}

// awaitAnswer asks until a server that is starting listens.
func awaitAnswer(ctx context.Context, host string, heapMiB int) error {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	for {
		if err := ask(ctx, host, heapMiB); !errors.Is(err, syscall.ECONNREFUSED) {
			return err
		}
		time.Sleep(time.Millisecond)
	}
}
