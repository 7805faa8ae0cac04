package engine

import (
	"bytes"
	"errors"
	"mime"
	"net/http"
	"net/url"
	"strings"

	"github.com/labstack/echo/v4"

	"github.com/nicetry/engines/pkg/apierr"
	"github.com/nicetry/engines/pkg/bind"
)

// readRequest reads an admitted request whole, so that no transaction ever waits for a slow client.
func (e *Engine) readRequest(c echo.Context) (request bind.Request, err error) {
	if err := e.readActor(c); err != nil {
		return request, err
	}
	request = bind.Request{Path: c.Param, Header: c.Request().Header}
	if raw := c.Request().URL.RawQuery; raw != "" {
		// The standard parser drops a pair with a semicolon, which people do search for.
		if request.Query, err = url.ParseQuery(strings.ReplaceAll(raw, ";", "%3B")); err != nil {
			return request, apierr.Invalid("query", "is not a valid query string: %.100s (write %% as %%25)", err)
		}
	}
	if c.Request().ContentLength != 0 { // A GET's too: filters sent there must be refused, not ignored.
		request.Body, err = readBody(c, e.spec.BodyLimit)
	}
	return request, err
}

func readBody(c echo.Context, limit int64) ([]byte, error) {
	request := c.Request()
	tooLarge := func() error {
		return apierr.New(http.StatusRequestEntityTooLarge, apierr.CodePayloadTooLarge, "the body must be at most %d bytes", limit)
	}
	if request.ContentLength > limit {
		return nil, tooLarge()
	}
	// The declared length is trusted only so far, or idle connections could reserve the limit each.
	const mostReserved = 128 << 10
	body := bytes.NewBuffer(make([]byte, 0, min(max(request.ContentLength, 0), mostReserved)+bytes.MinRead))
	if _, err := body.ReadFrom(http.MaxBytesReader(c.Response().Writer, request.Body, limit)); err != nil {
		if _, past := errors.AsType[*http.MaxBytesError](err); past {
			return nil, tooLarge()
		}
		return nil, apierr.New(http.StatusBadRequest, apierr.CodeInvalidJSON, "the body did not arrive whole")
	}
	if body.Len() > 0 && !isJSON(request.Header) {
		return nil, apierr.New(http.StatusUnsupportedMediaType, apierr.CodeUnsupportedMediaType,
			"the body must be uncompressed UTF-8 JSON, sent with Content-Type: application/json")
	}
	// Windows editors start a file with a byte order mark, which a JSON parser is allowed to skip.
	return bytes.TrimPrefix(body.Bytes(), []byte("\uFEFF")), nil
}

func isJSON(header http.Header) bool {
	if encoding := header.Get(echo.HeaderContentEncoding); encoding != "" && encoding != "identity" {
		return false
	}
	contentType := header.Get(echo.HeaderContentType)
	if contentType == echo.MIMEApplicationJSON {
		return true
	}
	mediaType, _, _ := mime.ParseMediaType(contentType)
	return mediaType == echo.MIMEApplicationJSON
}
