package main

import (
	"io"
	"text/template"
)

var greeting = template.Must(template.New("greeting").Parse(
	`nicetry is running, with the tenant "demo". Ctrl-C stops it. Data, secrets and logs are in {{.Dir}}.

  Bus        {{.Bus}}/docs
  Hub        {{.Hub}}/docs
  Bus key    {{.Secrets.BusTenantKey}}
  Hub key    {{.Secrets.HubTenantKey}}
  Admin key  {{.Secrets.AdminKey}}
  Postgres   {{.Postgres}}

Paste these in another terminal. Each delivery shows here.
{{with .Board}}{{if .CardID}}
See the demo board on the hub, and move one of its cards:

  curl {{$.Hub}}/demo/pipelines/{{.PipelineID}}/board -H 'X-Engine-Key: {{$.Secrets.HubTenantKey}}'

  curl {{$.Hub}}/demo/cards/{{.CardID}}/move -H 'X-Engine-Key: {{$.Secrets.HubTenantKey}}' {{template "write"}} -d '{"stage_slug":"{{.NextStage}}"}'
{{end}}{{end}}
Publish straight to the bus:

  curl {{.Bus}}/demo/events -H 'X-Engine-Key: {{.Secrets.BusTenantKey}}' {{template "write"}} -d '{"type":"hub.card.created","subject":"card:42","data":{"entityType":"card","entityId":"42"}}'

{{define "write"}}-H 'X-Actor: panel:me' -H 'Content-Type: application/json'{{end}}`))

func (s *stack) greet(out io.Writer, databaseURL string, board demoBoard) error {
	return greeting.Execute(out, struct {
		Dir, Bus, Hub, Postgres string
		Secrets                 *secrets
		Board                   demoBoard
	}{s.dir, s.busURL, s.hubURL, databaseURL, s.secrets, board})
}
