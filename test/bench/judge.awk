# Turns a row's measurements into its line of the table. Takes the variables title and target, and
# for each contender a line with its name and then its figures in order, or a word for its failure.

function min(a, b) { return a < b ? a : b }
function least(a, b) { return a && b ? min(a, b) : a + b } # of those that were measured
function max(a, b) { return a > b ? a : b }

# The most that rterun may take, or 0 if the figures that decide it are missing.
function limit(floor) {
    if (target ~ /^[0-9]+x$/)       return peer / target
    if (target == "half")           return peer / 2
    if (target == "not behind")     return peer
    if (target ~ /^floor x [0-9]+$/) return floor * substr(target, 9)
    if (target == "floor + 15%")    return floor * 1.15
    if (target == "floor + 1.5 ms") return floor ? floor + 1.5 : 0
    if (target == "70% of the floor's speed") return floor / 0.7
    if (target ~ /^[0-9]+ ms$/)     return target + 0
    # The floor is a tenth of the work.
    if (target == "linear")         return floor * 10 * 1.15
    # The floor is a fifth of the work.
    if (target == "2 s, and linear") return min(2000, floor * 5 * 1.15)
    if (target == "2x, or floor + 15%")
        return floor > peer / 2 ? min(floor * 1.15, peer) : peer / 2
    if (target == "2x Open MPI 4, or floor + 15%")
        return max(median["openmpi4"] / 2, floor * 1.15)
    if (target == "10x Hydra, and 2x prun")
        return min(least(median["hydra4"], median["hydra5"]) / 10, median["openmpi5"] / 2)
    print title ": no such target: " target > "/dev/stderr"
    exit 2
}

function figure(value) { return sprintf(value < 10 ? "%.2f" : value < 100 ? "%.1f" : "%.0f", value) }
function ratio(a, b) { return a && b ? sprintf("%.2f", a / b) : "" }

function verdict(ours, most) {
    if (!ours) return "**failed**"
    if (!most) return "not judged"
    return (ours <= most ? "met" : "**missed**") " (limit " figure(most) ")"
}

$2 !~ /^[0-9]/ { cell[$1] = $2; next }

{
    median[$1] = ($(1 + int(NF / 2)) + $(1 + int((NF + 1) / 2))) / 2
    cell[$1] = figure(median[$1])
    if ($1 != "rterun" && $1 != "floor")
        peer = least(peer, median[$1])
}

END {
    ours = median["rterun"]
    print "| " title " | " cell["rterun"] " | " cell["hydra4"] " | " cell["hydra5"] " | " \
        cell["openmpi4"] " | " cell["openmpi5"] " | " cell["floor"] " | " ratio(peer, ours) " | " \
        ratio(ours, median["floor"]) " | " target " | " verdict(ours, limit(median["floor"])) " |"
}
