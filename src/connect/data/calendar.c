/* Years are counted from 1 March here, so that a leap day is the last of its year. */
#include "connect/data/calendar.h"

/* In days since 1970: the first Gregorian day, and 1 March of the year 0 by each calendar. */
enum { REFORM_DAY = -141427, GREGORIAN_START = -719468, JULIAN_START = -719470 };

const char *const month_names[12] = {"January",   "February", "March",    "April",
                                     "May",       "June",     "July",     "August",
                                     "September", "October",  "November", "December"};
const char *const weekday_names[7] = {"Sunday",   "Monday", "Tuesday", "Wednesday",
                                      "Thursday", "Friday", "Saturday"};

static int64_t start_of_year(int64_t year, bool is_gregorian) {
    int64_t days = 365 * year + floor_divide(year, 4);
    return is_gregorian ? GREGORIAN_START + days - floor_divide(year, 100) + floor_divide(year, 400)
                        : JULIAN_START + days;
}

/* Every five months from March have 153 days. */
static int64_t start_of_month(int64_t month) { return (153 * month + 2) / 5; }

struct date calendar_date(int64_t time_ms) {
    int64_t days = floor_divide(time_ms, DAY_MS), rest_ms = floor_remainder(time_ms, DAY_MS);
    bool is_gregorian = days >= REFORM_DAY;
    int64_t year = 1 + floor_divide((days - JULIAN_START) * 400, is_gregorian ? 146097 : 146100);
    while (start_of_year(year, is_gregorian) > days)
        year--;
    int64_t day = days - start_of_year(year, is_gregorian), month = (5 * day + 2) / 153;
    return (struct date){.year = year + (month >= 10),
                         .month = (int)((month + 2) % 12 + 1),
                         .day = (int)(day - start_of_month(month) + 1),
                         .weekday = (int)floor_remainder(days + 4, 7),
                         .hour = (int)(rest_ms / HOUR_MS),
                         .minute = (int)(rest_ms / MINUTE_MS % 60),
                         .second = (int)(rest_ms / SECOND_MS % 60),
                         .millisecond = (int)(rest_ms % SECOND_MS)};
}

int64_t calendar_days(int64_t year, int64_t month, int64_t day) {
    year += floor_divide(month - 3, 12);
    day += start_of_month(floor_remainder(month - 3, 12)) - 1;
    return start_of_year(year, start_of_year(year, true) + day >= REFORM_DAY) + day;
}
