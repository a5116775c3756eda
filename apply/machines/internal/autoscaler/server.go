package autoscaler

import (
	"context"
	"crypto/tls"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"
)

const (
	serviceName = "clusterautoscaler.cloudprovider.v1.externalgrpc.CloudProvider"
	// largestRequest has room for the labels and annotations of the thousand nodes that a pool can have.
	largestRequest = 4 << 20
	// mostCalls is for one connection. Any more wait their turn.
	mostCalls = 16
)

// NewServer makes a server that is yet to be given a listener.
//
// secure must require and verify client certificates, by tls.RequireAndVerifyClientCert.
// find maps a verified certificate's CommonName to its cluster; its error is answered as PermissionDenied.
// It is asked at every call, so a cluster that it drops loses its access on open connections too.
func NewServer(secure *tls.Config, find func(commonName string) (Cluster, error)) *grpc.Server {
	service := grpc.ServiceDesc{ServiceName: serviceName}
	for name, answer := range methods {
		service.Methods = append(service.Methods, grpc.MethodDesc{MethodName: name, Handler: handler(answer, find)})
	}
	server := grpc.NewServer(grpc.Creds(credentials.NewTLS(secure)), grpc.ForceServerCodec(codec{}), grpc.WaitForHandlers(true),
		grpc.MaxRecvMsgSize(largestRequest), grpc.MaxConcurrentStreams(mostCalls))
	server.RegisterService(&service, nil)
	return server
}

func handler(answer method, find func(string) (Cluster, error)) grpc.MethodHandler {
	return func(_ any, ctx context.Context, receive func(any) error, _ grpc.UnaryServerInterceptor) (any, error) {
		name, verified := commonName(ctx)
		if !verified {
			return nil, status.Error(codes.Unauthenticated, "no verified client certificate: set cert, key and cacert in the autoscaler's cloud config")
		}
		cluster, err := find(name)
		if err != nil {
			return nil, status.Error(codes.PermissionDenied, err.Error())
		}
		var encoded message
		if err := receive(&encoded); err != nil {
			return nil, err
		}
		request, err := encoded.decode()
		if err != nil {
			return nil, malformed(err)
		}
		response, err := answer(cluster, request)
		if _, coded := status.FromError(err); !coded {
			// The cluster has failed, not the request.
			return nil, status.Error(codes.Unavailable, err.Error())
		}
		return response, err
	}
}

func commonName(ctx context.Context) (name string, verified bool) {
	client, ok := peer.FromContext(ctx)
	if !ok {
		return "", false
	}
	info, ok := client.AuthInfo.(credentials.TLSInfo)
	if !ok || len(info.State.VerifiedChains) == 0 {
		return "", false
	}
	return info.State.VerifiedChains[0][0].Subject.CommonName, true
}

func malformed(err error) error {
	return status.Errorf(codes.InvalidArgument, "malformed request: %v", err)
}
