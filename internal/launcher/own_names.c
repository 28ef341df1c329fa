/* own_names.c - the names and addresses of this host. Asks no name server, which could be down. */
#include "internal/launcher/own_names.h"

#include "internal/protocol/address.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <ifaddrs.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

enum { HOST_KEY_SIZE = 256 };

/* One spelling for each name or address. */
static size_t host_key(const char *name, char key[HOST_KEY_SIZE])
{
    rte_address address;
    if (!rte_address_parse(name, 0, &address) || !rte_address_text(&address.any, key))
        snprintf(key, HOST_KEY_SIZE, "%s", name);
    for (char *at = key; *at; at++)
        *at = (char)tolower((unsigned char)*at);
    return strlen(key);
}

/* Out of memory, a name is merely missed, and the host is reached through the agent. */
static void add_own_name(rte_table *names, const char *name)
{
    char key[HOST_KEY_SIZE];
    rte_table_set(names, key, host_key(name, key), names);
}

static bool is_own_name(const rte_table *names, const char *name)
{
    char key[HOST_KEY_SIZE];
    rte_address address;
    bool loopback = rte_starts_with(name, "127.") && rte_address_parse(name, 0, &address);
    return loopback || rte_table_get(names, key, host_key(name, key));
}

static void add_aliases(rte_table *names)
{
    FILE *hosts = fopen("/etc/hosts", "re");
    if (!hosts)
        return;
    char *line = NULL, *rest;
    for (size_t room = 0; getline(&line, &room, hosts) > 0;) {
        line[strcspn(line, "#")] = '\0';
        const char *word = strtok_r(line, " \t\r\n", &rest);
        if (word && is_own_name(names, word))
            while ((word = strtok_r(NULL, " \t\r\n", &rest)))
                add_own_name(names, word);
    }
    free(line);
    fclose(hosts);
}

static void find_own_names(rte_table *names)
{
    struct utsname system;
    uname(&system);
    add_own_name(names, "localhost");
    add_own_name(names, "::1");
    add_own_name(names, system.nodename);
    system.nodename[strcspn(system.nodename, ".")] = '\0';
    add_own_name(names, system.nodename);

    struct ifaddrs *interfaces;
    if (getifaddrs(&interfaces) == 0) {
        char text[INET6_ADDRSTRLEN];
        for (const struct ifaddrs *at = interfaces; at; at = at->ifa_next)
            if (rte_address_text(at->ifa_addr, text))
                add_own_name(names, text);
        freeifaddrs(interfaces);
    }
    add_aliases(names);
}

static bool names_this_host(void *context, const char *name)
{
    rte_table *names = context;
    if (!names)
        return false;
    if (names->count == 0)
        find_own_names(names);
    return is_own_name(names, name);
}

rte_cluster *rte_cluster_here(rte_table *names)
{
    struct utsname system;
    uname(&system);
    return rte_cluster_new(system.nodename, names_this_host, names);
}
