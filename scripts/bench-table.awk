# Prints the table of scripts/bench. Reads its targets, then its samples in rising order of value.

function median(program, workload,    key, n) {
  key = program SUBSEP workload
  if (key in failed) return 0
  n = count[key]
  return (sample[key, int((n + 1) / 2)] + sample[key, int(n / 2) + 1]) / 2
}

function figure(value) {
  if (value == 0) return "failed"
  if (value >= 1e6) return sprintf("%.1fM", value / 1e6)
  if (value >= 1e4) return sprintf("%.0fk", value / 1e3)
  return sprintf(value >= 100 ? "%.0f" : "%.1f", value)
}

NR == FNR { unit[$1] = $2; better[$1] = $3; target[$1] = $4; baseline[$1] = $5; only[$1] = $6; next }
$3 == "failed" { failed[$1, $2] = 1; next }
NF >= 3 { sample[$1, $2, ++count[$1, $2]] = $3 }

END {
  columns = split(peers, peer)
  rows = split(workloads, row)
  printf "%-16s %-12s %8s", "workload", "unit", "troupe"
  for (p = 1; p <= columns; p++) printf " %8s", peer[p]
  printf " %8s %7s  %s\n", "lead", "target", "met"
  for (r = 1; r <= rows; r++) {
    name = row[r]
    ours = median("troupe", name)
    printf "%-16s %-12s %8s", name, unit[name], figure(ours)
    lead = 0
    if (only[name] == "troupe" && (theirs = median("troupe", baseline[name])) > 0) lead = ours / theirs
    for (p = 1; p <= columns; p++) {
      if (only[name] != "" && only[name] != peer[p]) {
        printf " %8s", "-"
        continue
      }
      theirs = median(peer[p], baseline[name])
      printf " %8s", figure(theirs)
      if (ours == 0 || theirs == 0) continue
      ratio = better[name] == "higher" ? ours / theirs : theirs / ours
      if (lead == 0 || ratio < lead) lead = ratio
    }
    verdict = lead == 0 ? "-" : lead >= target[name] ? "yes" : "NO"
    printf " %8s %7s  %s\n", lead == 0 ? "-" : sprintf("%.2fx", lead), target[name] "x", verdict
  }
}
