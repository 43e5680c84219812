"""A queuejob hook of the demo's centre: only some accounts may use licensed software.

It has a fault, so that the demo has one to show. It raises KeyError for software that it does not know.
"""

import pbs

LICENSED = {"flowsolver": ("cfd", "wind"), "crystal": ("materials", "catalysis")}

event = pbs.event()
software = event.job.Resource_List["software"]
if software and str(event.job.Account_Name) not in LICENSED[str(software)]:
    event.reject("Your account has no licence for " + str(software))
