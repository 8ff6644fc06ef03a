# Mirrors a partner's outbox to an archive on the same server, and keeps a list of the files that came.
version: "2.2"
pipelines:
  - id: tides
    connectors:
      - id: harbour
        type: source
        plugin: standalone:sftp
        settings:
          <<: &login
            address: sftp.example.org:22
            hostKey: ${HARBOUR_HOST_KEY}
            username: gauge
            password: ${HARBOUR_PASSWORD}
          directoryPath: /outgoing
          filePattern: "*.txt"
      - id: mirror
        type: destination
        plugin: standalone:sftp
        settings:
          <<: *login
          directoryPath: /archive
      - id: list
        type: destination
        plugin: builtin:file
        settings:
          path: arrivals.txt
          sdk.record.format: template
          sdk.record.format.options: "{{ .Metadata.mod_time }} {{ .Metadata.file_size }} {{ .Metadata.filename }}"
        processors:
          - id: last-chunks-only
            plugin: filter
            condition: '{{ ne (index .Metadata "chunk_index") (index .Metadata "total_chunks") }}'
    processors:
      - id: skip-empty
        plugin: filter
        condition: '{{ eq .Metadata.file_size "0" }}'
