package chaos

import (
	"io"
	"net"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestALinkCanLoseTheAnswerToARequestThatArrived(t *testing.T) {
	t.Parallel()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer listener.Close()
	l, err := newLink("test", listener.Addr().String())
	require.NoError(t, err)
	defer l.close()

	exchange := func(afterTheAnswer linkState) string {
		client, err := net.Dial("tcp", l.address())
		require.NoError(t, err)
		defer client.Close()
		_, err = client.Write([]byte("?"))
		require.NoError(t, err)
		server, err := listener.Accept()
		require.NoError(t, err)
		_, err = server.Read(make([]byte, 1))
		require.NoError(t, err)
		_, err = server.Write([]byte("done"))
		require.NoError(t, err)
		require.NoError(t, server.Close())
		l.set(afterTheAnswer)
		answer, _ := io.ReadAll(client) // A severed connection may end with a reset.
		return string(answer)
	}
	l.set(oneWay)
	assert.Empty(t, exchange(severed))
	l.set(oneWay)
	assert.Equal(t, "done", exchange(passing))
}
