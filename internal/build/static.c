/* static.c - stands in for what hwloc's and libevent's archives want and a static program lacks.
 *
 * Debian has no archive of libudev, and glibc's dlopen and name look-ups load shared libraries.
 * rte uses none of them. This belongs in a program, never in a library, where it would hide the
 * real libudev. The linker's --wrap=NAME sends calls of NAME to __wrap_NAME.
 */
#ifdef RTE_STATIC

#include <netdb.h>
#include <stddef.h>

#define STAND_IN(type, name, result)                                                               \
    type name(void)                                                                                \
    {                                                                                              \
        return result;                                                                             \
    }

STAND_IN(void *, udev_new, NULL)
STAND_IN(void *, udev_unref, NULL)
STAND_IN(void *, udev_device_new_from_subsystem_sysname, NULL)
STAND_IN(void *, udev_device_get_property_value, NULL)
STAND_IN(void *, udev_device_unref, NULL)

STAND_IN(void *, __wrap_dlopen, NULL)
STAND_IN(const char *, __wrap_dlerror, "a static program loads no plug-ins")
STAND_IN(int, __wrap_getaddrinfo, EAI_FAIL)
STAND_IN(void *, __wrap_getprotobynumber, NULL)
STAND_IN(void *, __wrap_getservbyname, NULL)

#endif
