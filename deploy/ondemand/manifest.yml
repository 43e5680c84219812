# How OnDemand's dashboard lists the app. You may edit this file: `pbslife ondemand install` keeps it.
name: Jobs and Hours
category: Jobs
icon: fa://chart-pie
description: See why your jobs wait, how they ran, and how many hours your accounts have left.
