// This program is compiled with the code that protoc-gen-go makes from the reference.
package main

import (
	"context"
	"fmt"
	"log"
	"os"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
)

func main() {
	conn, err := grpc.NewClient(os.Getenv("PADDOCK_GATEWAY"), grpc.WithTransportCredentials(insecure.NewCredentials()))
	if err != nil {
		log.Fatal(err)
	}
	ctx := metadata.AppendToOutgoingContext(context.Background(), "authorization", "Bearer "+os.Getenv("PADDOCK_TOKEN"))
	var reply AppDetailResp
	if err := conn.Invoke(ctx, "/kubernetes.kubernetes/GetAppDetail", &AppDetailReq{Name: "web", Namespace: os.Getenv("NAMESPACE")}, &reply); err != nil {
		log.Fatal(err)
	}
	fmt.Print(reply.Code)
	for _, app := range reply.Data {
		fmt.Print(" ", app.ClusterName, "=", app.Deployment.Spec.Template.Spec.Containers[0].Resources.Limits["cpu"])
	}
}
