# Prints the tables of scripts/bench. Reads its targets, then its samples in rising order of value.

function median(program, workload,    key, n) {
  key = program SUBSEP workload
  if (key in failed) return 0
  n = count[key]
  return (sample[key, int((n + 1) / 2)] + sample[key, int(n / 2) + 1]) / 2
}

function figure(value) {
  if (value == 0) return "failed"
  if (value >= 1e8) return sprintf("%.0fM", value / 1e6)
  if (value >= 1e6) return sprintf("%.1fM", value / 1e6)
  if (value >= 1e4) return sprintf("%.0fk", value / 1e3)
  return sprintf(value >= 100 ? "%.0f" : value >= 1 ? "%.1f" : "%.2f", value)
}

# How many times better Troupe did than `theirs`. Zero if either failed.
function lead_over(theirs, name,    ours) {
  ours = median("troupe", name)
  if (ours == 0 || theirs == 0) return 0
  return better[name] == "higher" ? ours / theirs : theirs / ours
}

function line(name, others, lead) {
  return sprintf("| `%s` | %s | %s |%s %s | %s%s |\n", name, unit[name], figure(median("troupe", name)), others,
                 lead == 0 ? "" : sprintf(lead >= 10 ? "%.0f×" : "%.2f×", lead),
                 target[name] ? target[name] "×" : "none",
                 lead > 0 && lead < target[name] ? ", **missed**" : "")
}

function beside_peers(name,    p, theirs, others, lead, least) {
  for (p = 1; p <= columns; p++) {
    if (only[name] != "" && only[name] != peer[p]) {
      others = others " |"
      continue
    }
    theirs = median(peer[p], baseline[name])
    others = others " " figure(theirs) " |"
    lead = lead_over(theirs, name)
    if (lead > 0 && (least == 0 || lead < least)) least = lead
  }
  return line(name, others, least)
}

NR == FNR { unit[$1] = $2; better[$1] = $3; target[$1] = $4; baseline[$1] = $5; only[$1] = $6; next }
$3 == "failed" { failed[$1, $2] = 1; next }
NF >= 3 { sample[$1, $2, ++count[$1, $2]] = $3 }

END {
  title["erlang"] = "Erlang"; title["caf"] = "CAF"; title["pekko"] = "Pekko"
  columns = split(peers, peer)
  for (p = 1; p <= columns; p++) {
    titles = titles " " title[peer[p]] " |"
    rule = rule "--:|"
  }
  rows = split(workloads, row)
  for (r = 1; r <= rows; r++) {
    name = row[r]
    against = baseline[name]
    if (only[name] == "limit") {
      own = own line(name, " a limit of " against " |", lead_over(against, name))
    } else if (only[name] == "troupe") {
      own = own line(name, " `" against "` |", lead_over(median("troupe", against), name))
    } else {
      shared = shared beside_peers(name)
    }
  }
  if (shared) print "| Workload | Unit | Troupe |" titles " Lead | Target |\n|---|---|--:|" rule "--:|---|\n" shared
  if (own) print "| Workload | Unit | Troupe | Set against | Lead | Target |\n|---|---|--:|---|--:|---|\n" own
}
