# Makes up `count` orders, the same ones every time.
BEGIN {
    split("north east south west", regions, " ")
    print "id,region,cents,returned"
    for (id = 1; id <= count; id++)
        printf "%d,%s,%d,%s\n", id, regions[id % 7 % 4 + 1], id * 7919 % 20000 + 100, id % 13 ? "false" : "true"
}
