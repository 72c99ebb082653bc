/* The GASNet tools for settings in the environment. */
#include <gasnet_tools.h>

#include <ctype.h>
#include <errno.h>
#include <stdbool.h>
#include <strings.h>

static const char UNITS[] = "BKMGT";

static const char *skip_spaces(const char *text) {
    while (isspace((unsigned char)*text))
        text++;
    return text;
}

static bool parse_int(const char *text, uint64_t unit, int64_t *value) {
    char *end;
    errno = 0;
    if (unit == 0) {
        *value = strtoll(text, &end, strpbrk(text, "xX") ? 16 : 10);
        return errno == 0 && end != text && *skip_spaces(end) == '\0';
    }
    long double size = strtold(text, &end);
    const char *rest = skip_spaces(end);
    const char *const suffix = *rest ? strchr(UNITS, toupper((unsigned char)*rest)) : NULL;
    if (suffix) {
        unit = UINT64_C(1) << 10 * (suffix - UNITS);
        rest += 1 + (suffix != UNITS && toupper((unsigned char)rest[1]) == 'B');
    }
    size *= unit;
    if (end == text || *skip_spaces(rest) != '\0' || !(size >= INT64_MIN && size <= INT64_MAX))
        return false;
    *value = (int64_t)size;
    return true;
}

int64_t gasnett_parse_int(const char *text, uint64_t unit) {
    int64_t value;
    if (!text || !parse_int(text, unit, &value))
        gasnett_fatalerror("\"%s\" is not %s", text ? text : "", unit ? "a size" : "an integer");
    return value;
}

char *gasnett_format_number(int64_t value, char *buffer, size_t room, int is_size) {
    size_t unit = 0;
    for (; is_size && value != 0 && value % 1024 == 0 && UNITS[unit + 1]; unit++)
        value /= 1024;
    if (is_size)
        snprintf(buffer, room, "%" PRId64 " %.*sB", value, unit != 0, UNITS + unit);
    else
        snprintf(buffer, room, "%" PRId64, value);
    return buffer;
}

static bool parse_yes_or_no(const char *text, int *value) {
    *value = !strcasecmp(text, "y") || !strcasecmp(text, "yes") || !strcmp(text, "1");
    return *value || !strcasecmp(text, "n") || !strcasecmp(text, "no") || !strcmp(text, "0");
}

int gasnett_verboseenv(void) {
    const char *const text = getenv("GASNET_VERBOSEENV");
    int value;
    return text && (!parse_yes_or_no(text, &value) || value);
}

static const char *look_up(const char *name) {
    const char *const text = getenv(name);
    if (gasnett_verboseenv())
        fprintf(stderr, "%s %s%s\n", name, text ? "= " : "has its default", text ? text : "");
    return text;
}

static _Noreturn void refuse(const char *name, const char *text, const char *wanted) {
    gasnett_fatalerror("%s=\"%s\" is not %s", name, text, wanted);
}

const char *gasnett_getenv_withdefault(const char *name, const char *otherwise) {
    const char *const text = look_up(name);
    return text ? text : otherwise;
}

int gasnett_getenv_yesno_withdefault(const char *name, int value) {
    const char *const text = look_up(name);
    if (text && *text && !parse_yes_or_no(text, &value))
        refuse(name, text, "yes or no");
    return value != 0;
}

int64_t gasnett_getenv_int_withdefault(const char *name, int64_t value, uint64_t unit) {
    const char *const text = look_up(name);
    if (text && *text && !parse_int(text, unit, &value))
        refuse(name, text, unit ? "a size, such as 64M" : "an integer");
    return value;
}

double gasnett_getenv_dbl_withdefault(const char *name, double value) {
    const char *const text = look_up(name);
    if (!text || !*text)
        return value;
    char *end;
    value = strtod(text, &end);
    const bool has_number = end != text;
    const double divisor = *end == '/' ? strtod(end + 1, &end) : 1;
    if (!has_number || divisor == 0 || *skip_spaces(end) != '\0')
        refuse(name, text, "a number or a fraction");
    return value / divisor;
}

void gasnett_setenv(const char *name, const char *value) {
    if (setenv(name, value, 1) != 0)
        gasnett_fatalerror("could not set %s: %s", name, strerror(errno));
}

void gasnett_unsetenv(const char *name) {
    if (unsetenv(name) != 0)
        gasnett_fatalerror("could not unset %s: %s", name, strerror(errno));
}
