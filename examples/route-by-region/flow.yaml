# Splits customers by region. Those in the EU lose their personal data on the way.
name: route-by-region
source:
  uri: in
  match: "*.jsonl"
steps:
  - route:
      eu:
        when: upper(country) in ('DE', 'FR', 'SE')
        steps:
          - set: {email: sha256(lower(email))}
          - drop: [name, address.street]
        sink: {name: eu, file: out/eu.jsonl}
      unknown:
        when: country is null
        steps:
          - log: {message: "customer ${id} has no country", level: warning}
        sink: {name: unknown, file: out/unknown.jsonl}
sink: {name: others, file: out/others.jsonl}

tests:
  - input:
      - {id: 1, country: de, name: Ada, email: ABC, address: {street: Elm 1, city: Bonn}}
      - {id: 2, country: US, name: Bo}
      - {id: 3}
    expect:
      eu:
        - id: 1
          country: de
          email: ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad
          address: {city: Bonn}
      others: [{id: 2, country: US, name: Bo}]
      unknown: [{id: 3}]
