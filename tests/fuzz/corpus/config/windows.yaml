---
name: "a" # b
node:
  version: |
    one
  roles:
    - a
cluster:
