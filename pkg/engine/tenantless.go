package engine

import (
	"cmp"
	"net/http"
	"strconv"

	"github.com/labstack/echo/v4"

	"github.com/nicetry/engines/pkg/apierr"
	"github.com/nicetry/engines/pkg/auth"
	"github.com/nicetry/engines/pkg/bind"
	"github.com/nicetry/engines/pkg/page"
)

const headerDeprecation = "Deprecation"

// Tenantless is the deprecated form of a tenant's route, in which the key implies the tenant. It has the same
// handler, ignores unknown fields and parameters, and has list sizes of its own.
type Tenantless struct {
	DefaultLimit int // 0 sends every row.
	MaxLimit     int // 0 is page.MaxLimit.
}

// paged is an input that embeds page.Request.
type paged interface{ Paging() *page.Request }

func (e *Engine) admitTenantless(c echo.Context) error {
	header := c.Response().Header()
	header.Set(headerDeprecation, "true")
	if err := e.admitTenant(c); err != nil {
		return err
	}
	successor := "/" + auth.From(c.Request().Context()).Tenant + c.Request().URL.EscapedPath()
	header.Set("Link", "<"+successor+`>; rel="successor-version"`)
	return nil
}

func (op *operation) serveTenantless(c echo.Context) error {
	if err := op.engine.admitTenantless(c); err != nil {
		return err
	}
	request, err := op.engine.readRequest(c)
	if err != nil {
		return err
	}
	request.Lenient, auth.From(c.Request().Context()).Tenantless = true, true
	if input, list := op.newInput().(paged); list {
		return op.listTenantless(c, request, input)
	}
	return op.answer(c, request)
}

func (op *operation) listTenantless(c echo.Context, request bind.Request, input paged) error {
	limit, most := op.Tenantless.DefaultLimit, cmp.Or(op.Tenantless.MaxLimit, page.MaxLimit)
	if text := request.Query.Get("limit"); text != "" {
		if limit, _ = strconv.Atoi(text); limit < 1 || limit > most {
			return apierr.Invalid("limit", "must be a whole number from 1 to %d", most)
		}
		request.Query.Del("limit")
	}
	if err := op.prepare(c.Request().Context(), request, input); err != nil {
		return err
	}
	input.Paging().Limit = cmp.Or(limit, page.MaxLimit)
	response, err := op.call(c.Request().Context(), input)
	if err != nil {
		return err
	}
	if limit > 0 || response.Header.Get(page.NextCursorHeader) == "" {
		write(c, response)
		return nil
	}

	// Every row goes out as one array, a page at a time, so memory stays flat and no connection waits for the client.
	out, opening := c.Response(), "["
	out.Header()[echo.HeaderContentType] = jsonContent
	out.WriteHeader(http.StatusOK)
	for {
		if rows := response.Body[1 : len(response.Body)-1]; len(rows) > 0 {
			if _, err := out.Write(append([]byte(opening), rows...)); err != nil {
				return err
			}
			opening = ","
		}
		if input.Paging().Cursor = response.Header.Get(page.NextCursorHeader); input.Paging().Cursor == "" {
			_, err := out.Write([]byte("]"))
			return err
		}
		if response, err = op.call(c.Request().Context(), input); err != nil {
			return err
		}
	}
}
