# Picks the server errors out of a web server's log. Lines of another form are kept in a file of their own.
name: access-log
source:
  uri: in
  match: "*.log"
steps:
  - validate:
      is a request: regexp_matches($, '^\S+ \S+ \S+ \[.+\] ".*" \d{3} ')
    on_error:
      steps:
        - select: {line: record_number(), text: record}
      sink: {name: other_lines, file: out/other-lines.csv}
  - select:
      at: parse_timestamp(regexp_extract($, '\[(.+?)\]', 1), 'dd/MMM/yyyy:HH:mm:ss Z')
      path: regexp_extract($, '"\S+ (\S+)', 1)
      status: integer(regexp_extract($, '" (\d{3}) ', 1))
  - filter: status >= 500
sink: {name: errors, file: out/errors.jsonl}

tests:
  - file: access.log
    input: |
      192.0.2.1 - - [04/Mar/2025:10:30:00 +0100] "GET /cart HTTP/1.1" 503 12
      192.0.2.1 - - [04/Mar/2025:10:30:01 +0100] "GET / HTTP/1.1" 200 512
      server restarted
    expect:
      errors: [{at: "2025-03-04T09:30:00Z", path: /cart, status: 503}]
      other_lines: [{line: 3, text: server restarted}]
