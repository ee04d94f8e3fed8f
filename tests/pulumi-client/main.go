// Command pulumi-client downloads a plugin for any platform with Pulumi's own SDK, and extracts it.
//
//	pulumi-client SERVER KIND NAME VERSION OS ARCH FOLDER
//
// The SDK makes the URL and unpacks the archive. It sends requests itself only for the platform
// that it runs on, so this program sends them, and refuses the answers that Pulumi refuses.
package main

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"

	"github.com/blang/semver"
	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/util/archive"
	"github.com/pulumi/pulumi/sdk/v3/go/common/workspace"
)

func main() {
	if len(os.Args) != 8 {
		fmt.Fprintln(os.Stderr, "usage: pulumi-client SERVER KIND NAME VERSION OS ARCH FOLDER")
		os.Exit(2)
	}
	args := os.Args[1:]
	if err := install(args[0], args[1], args[2], args[3], args[4], args[5], args[6]); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func install(server, kind, name, version, goos, arch, folder string) error {
	parsed, err := semver.ParseTolerant(version)
	if err != nil {
		return err
	}
	plugin := workspace.PluginDescriptor{
		Name:              name,
		Kind:              apitype.PluginKind(kind),
		Version:           &parsed,
		PluginDownloadURL: server,
	}
	source, err := plugin.GetSource()
	if err != nil {
		return err
	}
	body, _, err := source.Download(context.Background(), parsed, goos, arch, fetch)
	if err != nil {
		return err
	}
	defer body.Close()
	return archive.ExtractTGZ(body, folder)
}

// loopback takes no proxy from the environment and follows no redirect.
var loopback = &http.Transport{}

func fetch(request *http.Request) (io.ReadCloser, int64, error) {
	// Without a server the SDK falls back to public ones, which a test must never reach.
	if !net.ParseIP(request.URL.Hostname()).IsLoopback() {
		return nil, -1, fmt.Errorf("%s is not on loopback", request.URL)
	}
	response, err := loopback.RoundTrip(request)
	if err != nil {
		return nil, -1, err
	}
	if response.StatusCode != http.StatusOK {
		response.Body.Close()
		return nil, -1, fmt.Errorf("%d HTTP error fetching plugin from %s", response.StatusCode, request.URL)
	}
	if response.ContentLength < 0 {
		response.Body.Close()
		return nil, -1, fmt.Errorf("no Content-Length from %s", request.URL)
	}
	return response.Body, response.ContentLength, nil
}
