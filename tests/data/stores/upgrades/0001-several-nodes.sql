BEGIN TRANSACTION;
CREATE TABLE alterations (
	cluster TEXT NOT NULL, 
	reservation_id TEXT NOT NULL, 
	reservation_ctime BIGINT NOT NULL, 
	number BIGINT NOT NULL, 
	time BIGINT, 
	requestor TEXT, 
	attribute TEXT, 
	old TEXT, 
	new TEXT, 
	took_effect BOOLEAN, 
	CONSTRAINT pk_alterations PRIMARY KEY (reservation_id, cluster, reservation_ctime, number)
);
CREATE TABLE bank_accounts (
	cluster TEXT NOT NULL, 
	"key" TEXT NOT NULL, 
	name TEXT NOT NULL, 
	parent TEXT, 
	deleted BOOLEAN NOT NULL, 
	revision BIGINT NOT NULL, 
	CONSTRAINT pk_bank_accounts PRIMARY KEY (cluster, "key"), 
	CONSTRAINT fk_bank_accounts_cluster FOREIGN KEY(cluster) REFERENCES bank_clusters (name)
);
INSERT INTO "bank_accounts" VALUES('mars','physics','physics',NULL,0,5);
CREATE TABLE bank_clusters (
	name TEXT NOT NULL, 
	mode TEXT NOT NULL, 
	account_field TEXT NOT NULL, 
	revision BIGINT NOT NULL, 
	settings_revision BIGINT NOT NULL, 
	deleted BOOLEAN NOT NULL, 
	server_facts TEXT, 
	CONSTRAINT pk_bank_clusters PRIMARY KEY (name)
);
INSERT INTO "bank_clusters" VALUES('mars','charge','account',5,1,0,NULL);
CREATE TABLE bank_entries (
	cluster TEXT NOT NULL, 
	account TEXT NOT NULL, 
	kind TEXT NOT NULL, 
	amount BIGINT NOT NULL, 
	time BIGINT NOT NULL, 
	author TEXT NOT NULL, 
	reason TEXT NOT NULL, 
	start BIGINT, 
	"end" BIGINT, 
	every TEXT, 
	timezone TEXT, 
	deposit BIGINT, 
	user TEXT, 
	subject TEXT, 
	subject_ctime BIGINT, 
	item TEXT, 
	step INTEGER, 
	terms TEXT, 
	id INTEGER NOT NULL, 
	CONSTRAINT pk_bank_entries PRIMARY KEY (id), 
	CONSTRAINT fk_bank_entries_cluster_account FOREIGN KEY(cluster, account) REFERENCES bank_accounts (cluster, "key"), 
	CONSTRAINT uq_bank_entries_subject_cluster_item_step UNIQUE (subject, cluster, item, step), 
	CONSTRAINT ck_bank_entries_sign CHECK (kind IN ('deposit', 'refund') AND amount > 0 OR kind IN ('deduction', 'transfer') AND amount < 0 OR kind = 'charge' AND amount <= 0 OR kind = 'reversal' AND amount >= 0 OR kind = 'expiry' AND amount = 0)
);
INSERT INTO "bank_entries" VALUES('mars','physics','deposit',3600000000,1798716811,'root','deposit by an admin',1796083200,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,1);
INSERT INTO "bank_entries" VALUES('mars','physics','charge',-1080000,1798716812,'pbslife','run of 12 cpus for 00:00:24',1798712254,1798712315,NULL,NULL,NULL,'alice','0.mars',1798712254,'1798712315/1',0,'["account",10000,0,0]',2);
INSERT INTO "bank_entries" VALUES('mars','physics','charge',-960000,1798716812,'pbslife','run of 12 cpus for 00:00:12',1798712316,1798712377,NULL,NULL,NULL,'alice','1.mars',1798712316,'1798712377/1',0,'["account",10000,0,0]',3);
INSERT INTO "bank_entries" VALUES('mars','physics','charge',-1800000,1798716812,'pbslife','run of 12 cpus for 00:00:27',1798712377,1798712416,NULL,NULL,NULL,'alice','2.mars',1798712377,'1798712416/1',0,'["account",10000,0,0]',4);
INSERT INTO "bank_entries" VALUES('mars','physics','charge',-3600000,1798716812,'pbslife','run of 12 cpus for 00:00:30',1798712416,1798712458,NULL,NULL,NULL,'alice','2.mars',1798712377,'1798712458/2',0,'["account",10000,0,0]',5);
INSERT INTO "bank_entries" VALUES('mars','physics','charge',-3240000,1798716812,'pbslife','run of 12 cpus for 00:00:34',1798712458,1798712519,NULL,NULL,NULL,'alice','3.mars',1798712458,'1798712519/1',0,'["account",10000,0,0]',6);
CREATE TABLE bank_members (
	cluster TEXT NOT NULL, 
	account TEXT NOT NULL, 
	user TEXT NOT NULL, 
	is_default BOOLEAN NOT NULL, 
	CONSTRAINT pk_bank_members PRIMARY KEY (cluster, account, user), 
	CONSTRAINT fk_bank_members_cluster_account FOREIGN KEY(cluster, account) REFERENCES bank_accounts (cluster, "key")
)
 WITHOUT ROWID

;
INSERT INTO "bank_members" VALUES('mars','physics','alice',1);
CREATE TABLE bank_rates (
	cluster TEXT NOT NULL, 
	queue TEXT NOT NULL, 
	resource TEXT NOT NULL, 
	rate BIGINT NOT NULL, 
	set_at BIGINT NOT NULL, 
	set_by TEXT NOT NULL, 
	CONSTRAINT pk_bank_rates PRIMARY KEY (cluster, queue, resource), 
	CONSTRAINT fk_bank_rates_cluster FOREIGN KEY(cluster) REFERENCES bank_clusters (name)
);
CREATE TABLE bank_totals (
	cluster TEXT NOT NULL, 
	account TEXT NOT NULL, 
	period BIGINT NOT NULL, 
	user TEXT NOT NULL, 
	usage BIGINT NOT NULL, 
	CONSTRAINT pk_bank_totals PRIMARY KEY (cluster, account, period, user), 
	CONSTRAINT fk_bank_totals_cluster_account FOREIGN KEY(cluster, account) REFERENCES bank_accounts (cluster, "key")
)
 WITHOUT ROWID

;
INSERT INTO "bank_totals" VALUES('mars','physics',1796083200,'alice',10680000);
CREATE TABLE clusters (
	name TEXT NOT NULL, 
	server TEXT, 
	timezone TEXT, 
	spool_cursor TEXT, 
	log_cursor TEXT, 
	seen_at BIGINT, 
	caught_up_at BIGINT, 
	CONSTRAINT pk_clusters PRIMARY KEY (name)
);
INSERT INTO "clusters" VALUES('mars','mars',NULL,'fbadc18b335a2450:257:1:0','20261231:15406',1798716812,1798716812);
CREATE TABLE events (
	id BLOB NOT NULL, 
	cluster TEXT NOT NULL, 
	time BIGINT NOT NULL, 
	position BIGINT NOT NULL, 
	type TEXT NOT NULL, 
	subject TEXT, 
	record TEXT, 
	body TEXT NOT NULL, 
	owner TEXT, 
	requestor TEXT, 
	context TEXT, 
	live BOOLEAN NOT NULL, 
	seq INTEGER NOT NULL, 
	CONSTRAINT pk_events PRIMARY KEY (seq), 
	CONSTRAINT uq_events_id UNIQUE (id)
);
INSERT INTO "events" VALUES(X'006B362BBE987CE4FF79629C1C7A','mars',1798712254,1386738149811552256,'pbs.job.submit.requested',NULL,NULL,'{"requestor":"alice","requestor_host":"mars","attributes":{"Job_Name":"twice","Account_Name":"physics"}}','alice','alice',NULL,0,1);
INSERT INTO "events" VALUES(X'006B362BBE21F5DF30125EC70371','mars',1798712254,1386738149811552257,'pbs.job.queued','0.mars','Q','user=alice group=staff account="physics" project=_pbs_project_default jobname=twice queue=workq ctime=1798712254 qtime=1798712254 etime=1798712254ncpus=12nodect=3place=freeselect=1:ncpus=4:host=mars+1:ncpus=4:host=n1+1:ncpus=4:host=n2walltime=00:10:00','alice',NULL,NULL,1,2);
INSERT INTO "events" VALUES(X'006B362BBE0A1FDF80A90587B65E','mars',1798712254,1386738149811552971,'pbs.job.started','0.mars','S','user=alice group=staff account="physics" project=_pbs_project_default jobname=twice queue=workq ctime=1798712254 qtime=1798712254 etime=1798712254 start=1798712254 exec_host=mars/0*4+n1/0*4+n2/0*4 exec_vnode=(mars:ncpus=4)+(n1:ncpus=4)+(n2:ncpus=4)ncpus=12nodect=3place=freeselect=1:ncpus=4:host=mars+1:ncpus=4:host=n1+1:ncpus=4:host=n2walltime=00:10:00 resource_assigned.ncpus=12','alice',NULL,NULL,1,3);
INSERT INTO "events" VALUES(X'006B362BD2972AF9E8D9C1C58B6F','mars',1798712274,1386738149811553943,'pbs.job.phase.ended','0.mars','u','user=alice group=staff account="physics" project=_pbs_project_default jobname=twice queue=workq ctime=1798712254 qtime=1798712254 etime=1798712254 start=1798712254 exec_host=mars/0*4+n1/0*4+n2/0*4 exec_vnode=(mars:ncpus=4)+(n1:ncpus=4)+(n2:ncpus=4) Resource_List.ncpus=12 Resource_List.nodect=3 Resource_List.place=free Resource_List.select=1:ncpus=4:host=mars+1:ncpus=4:host=n1+1:ncpus=4:host=n2 Resource_List.walltime=00:10:00 session=22828 run_count=1  resources_used.cpupercent=0 resources_used.cput=00:00:00 resources_used.mem=2712kb resources_used.ncpus=12 resources_used.vmem=4976kb resources_used.walltime=00:00:10','alice',NULL,NULL,1,4);
INSERT INTO "events" VALUES(X'006B362BD228BD0DD67FA48EA48D','mars',1798712274,1386738149811555247,'pbs.job.phase.began','0.mars','c','user=alice group=staff account="physics" project=_pbs_project_default jobname=twice queue=workq ctime=1798712254 qtime=1798712254 etime=1798712254 start=1798712254 exec_host=mars/0*4+n1/0*4 exec_vnode=(mars:ncpus=4)+(n1:ncpus=4) Resource_List.ncpus=8 Resource_List.nodect=2 Resource_List.place=free Resource_List.select=1:ncpus=4:host=mars+1:ncpus=4:host=n1 Resource_List.walltime=00:10:00 resource_assigned.ncpus=8','alice',NULL,NULL,1,5);
INSERT INTO "events" VALUES(X'006B362BE68C1B1FA6C6B03F0D68','mars',1798712294,1386738149811556139,'pbs.job.phase.ended','0.mars','u','user=alice group=staff account="physics" project=_pbs_project_default jobname=twice queue=workq ctime=1798712254 qtime=1798712254 etime=1798712254 start=1798712254 exec_host=mars/0*4+n1/0*4 exec_vnode=(mars:ncpus=4)+(n1:ncpus=4) Resource_List.ncpus=8 Resource_List.nodect=2 Resource_List.place=free Resource_List.select=1:ncpus=4:host=mars+1:ncpus=4:host=n1 Resource_List.walltime=00:10:00 session=22828 run_count=1  resources_used.cpupercent=0 resources_used.cput=00:00:00 resources_used.mem=2712kb resources_used.ncpus=12 resources_used.vmem=4976kb resources_used.walltime=00:00:16','alice',NULL,NULL,1,6);
INSERT INTO "events" VALUES(X'006B362BE605DC4934D34A346DB5','mars',1798712294,1386738149811557365,'pbs.job.phase.began','0.mars','c','user=alice group=staff account="physics" project=_pbs_project_default jobname=twice queue=workq ctime=1798712254 qtime=1798712254 etime=1798712254 start=1798712254 exec_host=mars/0*4 exec_vnode=(mars:ncpus=4) Resource_List.ncpus=4 Resource_List.nodect=1 Resource_List.place=free Resource_List.select=1:ncpus=4:host=mars Resource_List.walltime=00:10:00 resource_assigned.ncpus=4','alice',NULL,NULL,1,7);
INSERT INTO "events" VALUES(X'006B362BFB89C73B25A47511092D','mars',1798712315,1386738149811558181,'pbs.job.phase.ended','0.mars','e','user=alice group=staff account="physics" project=_pbs_project_default jobname=twice queue=workq ctime=1798712254 qtime=1798712254 etime=1798712254 start=1798712254 exec_host=mars/0*4 exec_vnode=(mars:ncpus=4) Resource_List.ncpus=4 Resource_List.nodect=1 Resource_List.place=free Resource_List.select=1:ncpus=4:host=mars Resource_List.walltime=00:10:00 session=22828 run_count=1  resources_used.cpupercent=0 resources_used.cput=00:00:00 resources_used.mem=2712kb resources_used.ncpus=12 resources_used.vmem=4976kb resources_used.walltime=00:00:24','alice',NULL,NULL,1,8);
INSERT INTO "events" VALUES(X'006B362BFBD9C179A3C824A8A70C','mars',1798712315,1386738149811559331,'pbs.job.ended','0.mars','E','user=alice group=staff account="physics" project=_pbs_project_default jobname=twice queue=workq ctime=1798712254 qtime=1798712254 etime=1798712254 start=1798712254 exec_host=mars/0*4+n1/0*4+n2/0*4 exec_vnode=(mars:ncpus=4)+(n1:ncpus=4)+(n2:ncpus=4)ncpus=12nodect=3place=freeselect=1:ncpus=4:host=mars+1:ncpus=4:host=n1+1:ncpus=4:host=n2walltime=00:10:00 session=22828 end=1798712315 Exit_status=0cpupercent=0cput=00:00:00mem=2712kbncpus=12vmem=4976kbwalltime=00:00:24 run_count=1','alice',NULL,NULL,1,9);
INSERT INTO "events" VALUES(X'006B362BFCB34F4E28B52A98D25B','mars',1798712316,1386738149811560691,'pbs.job.queued','1.mars','Q','user=alice group=staff account="physics" project=_pbs_project_default jobname=late queue=workq ctime=1798712316 qtime=1798712316 etime=1798712316ncpus=12nodect=3place=freeselect=1:ncpus=4:host=mars+1:ncpus=4:host=n1+1:ncpus=4:host=n2walltime=00:10:00','alice',NULL,NULL,1,10);
INSERT INTO "events" VALUES(X'006B362BFCC6F0235752AA420163','mars',1798712316,1386738149811561403,'pbs.job.started','1.mars','S','user=alice group=staff account="physics" project=_pbs_project_default jobname=late queue=workq ctime=1798712316 qtime=1798712316 etime=1798712316 start=1798712316 exec_host=mars/0*4+n1/0*4+n2/0*4 exec_vnode=(mars:ncpus=4)+(n1:ncpus=4)+(n2:ncpus=4)ncpus=12nodect=3place=freeselect=1:ncpus=4:host=mars+1:ncpus=4:host=n1+1:ncpus=4:host=n2walltime=00:10:00 resource_assigned.ncpus=12','alice',NULL,NULL,1,11);
INSERT INTO "events" VALUES(X'006B362C33A24E50DC14C6C7FEEF','mars',1798712371,1386738149811562373,'pbs.job.phase.ended','1.mars','u','user=alice group=staff account="physics" project=_pbs_project_default jobname=late queue=workq ctime=1798712316 qtime=1798712316 etime=1798712316 start=1798712316 exec_host=mars/0*4+n1/0*4+n2/0*4 exec_vnode=(mars:ncpus=4)+(n1:ncpus=4)+(n2:ncpus=4) Resource_List.ncpus=12 Resource_List.nodect=3 Resource_List.place=free Resource_List.select=1:ncpus=4:host=mars+1:ncpus=4:host=n1+1:ncpus=4:host=n2 Resource_List.walltime=00:10:00 session=30714 run_count=1  resources_used.cpupercent=0 resources_used.cput=00:00:00 resources_used.mem=2460kb resources_used.ncpus=12 resources_used.vmem=4976kb resources_used.walltime=00:00:48','alice',NULL,NULL,1,12);
INSERT INTO "events" VALUES(X'006B362C33872CCC3522E3A2805F','mars',1798712371,1386738149811563675,'pbs.job.phase.began','1.mars','c','user=alice group=staff account="physics" project=_pbs_project_default jobname=late queue=workq ctime=1798712316 qtime=1798712316 etime=1798712316 start=1798712316 exec_host=mars/0*4 exec_vnode=(mars:ncpus=4) Resource_List.ncpus=4 Resource_List.nodect=1 Resource_List.place=free Resource_List.select=1:ncpus=4:host=mars Resource_List.walltime=00:10:00 resource_assigned.ncpus=4','alice',NULL,NULL,1,13);
INSERT INTO "events" VALUES(X'006B362C399B27213956936B6F61','mars',1798712377,1386738149811564489,'pbs.job.phase.ended','1.mars','e','user=alice group=staff account="physics" project=_pbs_project_default jobname=late queue=workq ctime=1798712316 qtime=1798712316 etime=1798712316 start=1798712316 exec_host=mars/0*4 exec_vnode=(mars:ncpus=4) Resource_List.ncpus=4 Resource_List.nodect=1 Resource_List.place=free Resource_List.select=1:ncpus=4:host=mars Resource_List.walltime=00:10:00 session=30714 run_count=1  resources_used.cpupercent=0 resources_used.cput=00:00:00 resources_used.mem=2460kb resources_used.ncpus=12 resources_used.vmem=4976kb resources_used.walltime=00:00:12','alice',NULL,NULL,1,14);
INSERT INTO "events" VALUES(X'006B362C39C586514A0164D3FD5C','mars',1798712377,1386738149811565637,'pbs.job.ended','1.mars','E','user=alice group=staff account="physics" project=_pbs_project_default jobname=late queue=workq ctime=1798712316 qtime=1798712316 etime=1798712316 start=1798712316 exec_host=mars/0*4+n1/0*4+n2/0*4 exec_vnode=(mars:ncpus=4)+(n1:ncpus=4)+(n2:ncpus=4)ncpus=12nodect=3place=freeselect=1:ncpus=4:host=mars+1:ncpus=4:host=n1+1:ncpus=4:host=n2walltime=00:10:00 session=30714 end=1798712377 Exit_status=0cpupercent=0cput=00:00:00mem=2460kbncpus=12vmem=4976kbwalltime=00:00:12 run_count=1','alice',NULL,NULL,1,15);
INSERT INTO "events" VALUES(X'006B362C39718DD8ADCE1346AEEE','mars',1798712377,1386738149811566995,'pbs.job.queued','2.mars','Q','user=alice group=staff account="physics" project=_pbs_project_default jobname=again queue=workq ctime=1798712377 qtime=1798712377 etime=1798712377ncpus=12nodect=3place=freeselect=1:ncpus=4:host=mars+1:ncpus=4:host=n1+1:ncpus=4:host=n2walltime=00:10:00','alice',NULL,NULL,1,16);
INSERT INTO "events" VALUES(X'006B362C39F9F1AB61E68BD97F7E','mars',1798712377,1386738149811567709,'pbs.job.started','2.mars','S','user=alice group=staff account="physics" project=_pbs_project_default jobname=again queue=workq ctime=1798712377 qtime=1798712377 etime=1798712377 start=1798712377 exec_host=mars/0*4+n1/0*4+n2/0*4 exec_vnode=(mars:ncpus=4)+(n1:ncpus=4)+(n2:ncpus=4)ncpus=12nodect=3place=freeselect=1:ncpus=4:host=mars+1:ncpus=4:host=n1+1:ncpus=4:host=n2walltime=00:10:00 resource_assigned.ncpus=12','alice',NULL,NULL,1,17);
INSERT INTO "events" VALUES(X'006B362C4E2785F50CF9A905B108','mars',1798712398,1386738149811568681,'pbs.job.phase.ended','2.mars','u','user=alice group=staff account="physics" project=_pbs_project_default jobname=again queue=workq ctime=1798712377 qtime=1798712377 etime=1798712377 start=1798712377 exec_host=mars/0*4+n1/0*4+n2/0*4 exec_vnode=(mars:ncpus=4)+(n1:ncpus=4)+(n2:ncpus=4) Resource_List.ncpus=12 Resource_List.nodect=3 Resource_List.place=free Resource_List.select=1:ncpus=4:host=mars+1:ncpus=4:host=n1+1:ncpus=4:host=n2 Resource_List.walltime=00:10:00 session=2981 run_count=1  resources_used.cpupercent=0 resources_used.cput=00:00:00 resources_used.mem=2576kb resources_used.ncpus=12 resources_used.vmem=4976kb resources_used.walltime=00:00:10','alice',NULL,NULL,1,18);
INSERT INTO "events" VALUES(X'006B362C4E34F4A81D8923F511EF','mars',1798712398,1386738149811569983,'pbs.job.phase.began','2.mars','c','user=alice group=staff account="physics" project=_pbs_project_default jobname=again queue=workq ctime=1798712377 qtime=1798712377 etime=1798712377 start=1798712377 exec_host=mars/0*4 exec_vnode=(mars:ncpus=4) Resource_List.ncpus=4 Resource_List.nodect=1 Resource_List.place=free Resource_List.select=1:ncpus=4:host=mars Resource_List.walltime=00:10:00 resource_assigned.ncpus=4','alice',NULL,NULL,1,19);
INSERT INTO "events" VALUES(X'006B362C60EDBEF4CB66B02FCF50','mars',1798712416,1386738149811570799,'pbs.job.requeued','2.mars','R','user=alice group=staff account="physics" project=_pbs_project_default jobname=again queue=workq ctime=1798712377 qtime=1798712377 etime=1798712377 start=1798712377 exec_host=mars/0*4 exec_vnode=(mars:ncpus=4)ncpus=4nodect=1place=freeselect=1:ncpus=4:host=marswalltime=00:10:00 session=2981 end=1798712416 Exit_status=-11cpupercent=0cput=00:00:00mem=2576kbncpus=12vmem=4976kbwalltime=00:00:27 run_count=1','alice',NULL,NULL,1,20);
INSERT INTO "events" VALUES(X'006B362C60A33A8D86C6E2447809','mars',1798712416,1386738149811572007,'pbs.job.started','2.mars','S','user=alice group=staff account="physics" project=_pbs_project_default jobname=again queue=workq ctime=1798712377 qtime=1798712377 etime=1798712377 start=1798712416 exec_host=mars/0*4+n1/0*4+n2/0*4 exec_vnode=(mars:ncpus=4)+(n1:ncpus=4)+(n2:ncpus=4)ncpus=12nodect=3place=freeselect=1:ncpus=4:host=mars+1:ncpus=4:host=n1+1:ncpus=4:host=n2walltime=00:10:00 resource_assigned.ncpus=12','alice',NULL,NULL,1,21);
INSERT INTO "events" VALUES(X'006B362C8A65F1AEA8E433488133','mars',1798712458,1386738149811572979,'pbs.job.ended','2.mars','E','user=alice group=staff account="physics" project=_pbs_project_default jobname=again queue=workq ctime=1798712377 qtime=1798712377 etime=1798712377 start=1798712416 exec_host=mars/0*4+n1/0*4+n2/0*4 exec_vnode=(mars:ncpus=4)+(n1:ncpus=4)+(n2:ncpus=4)ncpus=12nodect=3place=freeselect=1:ncpus=4:host=mars+1:ncpus=4:host=n1+1:ncpus=4:host=n2walltime=00:10:00 session=5487 end=1798712458 Exit_status=0cpupercent=0cput=00:00:00mem=2500kbncpus=12vmem=4976kbwalltime=00:00:30 run_count=2','alice',NULL,NULL,1,22);
INSERT INTO "events" VALUES(X'006B362C8A294D5CE25F2DC56BCD','mars',1798712458,1386738149811574337,'pbs.job.queued','3.mars','Q','user=alice group=staff account="physics" project=_pbs_project_default jobname=cut queue=workq ctime=1798712458 qtime=1798712458 etime=1798712458ncpus=12nodect=3place=freeselect=1:ncpus=4:host=mars+1:ncpus=4:host=n1+1:ncpus=4:host=n2walltime=00:10:00','alice',NULL,NULL,1,23);
INSERT INTO "events" VALUES(X'006B362C8AD96FC10337E6F03CAB','mars',1798712458,1386738149811575047,'pbs.job.started','3.mars','S','user=alice group=staff account="physics" project=_pbs_project_default jobname=cut queue=workq ctime=1798712458 qtime=1798712458 etime=1798712458 start=1798712458 exec_host=mars/0*4+n1/0*4+n2/0*4 exec_vnode=(mars:ncpus=4)+(n1:ncpus=4)+(n2:ncpus=4)ncpus=12nodect=3place=freeselect=1:ncpus=4:host=mars+1:ncpus=4:host=n1+1:ncpus=4:host=n2walltime=00:10:00 resource_assigned.ncpus=12','alice',NULL,NULL,1,24);
INSERT INTO "events" VALUES(X'006B362CB2DA45CF3691A66402F3','mars',1798712498,1386738149811576015,'pbs.job.phase.ended','3.mars','u','user=alice group=staff account="physics" project=_pbs_project_default jobname=cut queue=workq ctime=1798712458 qtime=1798712458 etime=1798712458 start=1798712458 exec_host=mars/0*4+n1/0*4+n2/0*4 exec_vnode=(mars:ncpus=4)+(n1:ncpus=4)+(n2:ncpus=4) Resource_List.ncpus=12 Resource_List.nodect=3 Resource_List.place=free Resource_List.select=1:ncpus=4:host=mars+1:ncpus=4:host=n1+1:ncpus=4:host=n2 Resource_List.walltime=00:10:00 session=8125 run_count=1  resources_used.cpupercent=0 resources_used.cput=00:00:00 resources_used.mem=2384kb resources_used.ncpus=12 resources_used.vmem=4976kb resources_used.walltime=00:00:26','alice',NULL,NULL,1,25);
INSERT INTO "events" VALUES(X'006B362CB2CADE3F65D318BDC361','mars',1798712498,1386738149811577313,'pbs.job.phase.began','3.mars','c','user=alice group=staff account="physics" project=_pbs_project_default jobname=cut queue=workq ctime=1798712458 qtime=1798712458 etime=1798712458 start=1798712458 exec_host=mars/0*4+n2/0*4 exec_vnode=(mars:ncpus=4)+(n2:ncpus=4) Resource_List.ncpus=8 Resource_List.nodect=2 Resource_List.place=free Resource_List.select=1:ncpus=4:host=mars+1:ncpus=4:host=n2 Resource_List.walltime=00:10:00 resource_assigned.ncpus=8','alice',NULL,NULL,1,26);
INSERT INTO "events" VALUES(X'006B362CBDF5E07436B2A2C6E57F','mars',1798712509,1386738149811578201,'pbs.job.deleted','3.mars','D','requestor=alice@mars','alice','alice','{"queue":"workq","user":"alice","group":"staff","project":"_pbs_project_default","account":"physics","name":"cut","ctime":1798712458,"qtime":1798712458,"etime":1798712458,"hosts":["mars","n2"],"exec_vnode":"(mars:ncpus=4)+(n2:ncpus=4)","resources":{"ncpus":8,"nodect":2,"place":"free","select":"1:ncpus=4:host=mars+1:ncpus=4:host=n2","walltime":600},"chunks":[{"count":1,"resources":{"ncpus":4,"host":"mars"}},{"count":1,"resources":{"ncpus":4,"host":"n2"}}]}',1,27);
INSERT INTO "events" VALUES(X'006B362CC7D66695EA8BD7123F4A','mars',1798712519,1386738149811578301,'pbs.job.phase.ended','3.mars','e','user=alice group=staff account="physics" project=_pbs_project_default jobname=cut queue=workq ctime=1798712458 qtime=1798712458 etime=1798712458 start=1798712458 exec_host=mars/0*4+n2/0*4 exec_vnode=(mars:ncpus=4)+(n2:ncpus=4) Resource_List.ncpus=8 Resource_List.nodect=2 Resource_List.place=free Resource_List.select=1:ncpus=4:host=mars+1:ncpus=4:host=n2 Resource_List.walltime=00:10:00 session=8125 run_count=1  resources_used.cpupercent=0 resources_used.cput=00:00:00 resources_used.mem=2384kb resources_used.ncpus=12 resources_used.vmem=4976kb resources_used.walltime=00:00:34','alice',NULL,NULL,1,28);
INSERT INTO "events" VALUES(X'006B362CC79D5B493E04A4D6F09A','mars',1798712519,1386738149811579521,'pbs.job.ended','3.mars','E','user=alice group=staff account="physics" project=_pbs_project_default jobname=cut queue=workq ctime=1798712458 qtime=1798712458 etime=1798712458 start=1798712458 exec_host=mars/0*4+n1/0*4+n2/0*4 exec_vnode=(mars:ncpus=4)+(n1:ncpus=4)+(n2:ncpus=4)ncpus=12nodect=3place=freeselect=1:ncpus=4:host=mars+1:ncpus=4:host=n1+1:ncpus=4:host=n2walltime=00:10:00 session=8125 end=1798712519 Exit_status=271cpupercent=0cput=00:00:00mem=2384kbncpus=12vmem=4976kbwalltime=00:00:34 run_count=1','alice',NULL,NULL,1,29);
INSERT INTO "events" VALUES(X'006B362CC8CFB644AA7E77A33A9D','mars',1798712520,1386738149811580879,'pbs.job.queued','4.mars','Q','user=bob group=staff account="chem" project=_pbs_project_default jobname=waits queue=parked ctime=1798712520 qtime=1798712520 etime=1798712520ncpus=1nodect=1place=packselect=1:ncpus=1','bob',NULL,NULL,1,30);
INSERT INTO "events" VALUES(X'006B362CCA5EDD3751A9C83A0216','mars',1798712522,1386738149811581427,'pbs.job.deleted','4.mars','D','requestor=bob@mars','bob','bob','{"queue":"parked","user":"bob","group":"staff","project":"_pbs_project_default","account":"chem","name":"waits","ctime":1798712520,"qtime":1798712520,"etime":1798712520,"resources":{"ncpus":1,"nodect":1,"place":"pack","select":"1:ncpus=1"},"chunks":[{"count":1,"resources":{"ncpus":1}}]}',1,31);
INSERT INTO "events" VALUES(X'006B362CD0C91494CE14F6DCA039','mars',1798712528,1386738149811581523,'pbs.job.queued','5.mars','Q','user=bob group=staff account="chem" project=_pbs_project_default jobname=lost queue=workq ctime=1798712528 qtime=1798712528 etime=1798712528ncpus=4nodect=1place=freeselect=1:ncpus=4:host=n2walltime=00:10:00','bob',NULL,NULL,1,32);
INSERT INTO "events" VALUES(X'006B362CD09ACF6DC93B3AB97543','mars',1798712528,1386738149811582147,'pbs.job.started','5.mars','S','user=bob group=staff account="chem" project=_pbs_project_default jobname=lost queue=workq ctime=1798712528 qtime=1798712528 etime=1798712528 start=1798712528 exec_host=n2/0*4 exec_vnode=(n2:ncpus=4)ncpus=4nodect=1place=freeselect=1:ncpus=4:host=n2walltime=00:10:00 resource_assigned.ncpus=4','bob',NULL,NULL,1,33);
INSERT INTO "events" VALUES(X'006B362CEED89026933C5D2518D3','mars',1798712558,1386738149811582939,'pbs.job.deleted','5.mars','D','Job deleted, execution node n2 down','bob',NULL,'{"queue":"workq","user":"bob","group":"staff","project":"_pbs_project_default","account":"chem","name":"lost","ctime":1798712528,"qtime":1798712528,"etime":1798712528,"hosts":["n2"],"exec_vnode":"(n2:ncpus=4)","resources":{"ncpus":4,"nodect":1,"place":"free","select":"1:ncpus=4:host=n2","walltime":600},"chunks":[{"count":1,"resources":{"ncpus":4,"host":"n2"}}]}',1,34);
INSERT INTO "events" VALUES(X'006553F1000D0A82B5DB1E48BDB2','trace',1700000000,1353624325889982465,'pbs.trace.described','workload',NULL,'{"details":{"start":1700000000,"timezone":null,"header":["UnixStartTime: 1700000000"]}}',NULL,NULL,NULL,0,35);
INSERT INTO "events" VALUES(X'006553F100E7C744184E213A4EF7','trace',1700000000,1353624325889982465,'pbs.job.queued','1.trace','Q','user=user1 group=group1 account=group1 queue=queue1 ctime=1700000000 Resource_List.ncpus=2 Resource_List.walltime=00:10:00 trace_fields=1,1,0,5,60,2,-1,-1,2,600,-1,1,1,1,-1,1,-1,-1,-1','user1',NULL,NULL,0,36);
INSERT INTO "events" VALUES(X'006553F105EB4A9D4D74E62CC768','trace',1700000005,1353624325900468227,'pbs.job.started','1.trace','S','user=user1 group=group1 account=group1 queue=queue1 ctime=1700000000 Resource_List.ncpus=2 Resource_List.walltime=00:10:00 start=1700000005 resource_assigned.ncpus=2','user1',NULL,NULL,0,37);
INSERT INTO "events" VALUES(X'006553F1411F594A4BE694934F6A','trace',1700000065,1353624326026297349,'pbs.job.ended','1.trace','E','user=user1 group=group1 account=group1 queue=queue1 ctime=1700000000 Resource_List.ncpus=2 Resource_List.walltime=00:10:00 start=1700000005 end=1700000065 run_count=1 resources_used.walltime=00:01:00 Exit_status=0 trace_fields=1,1,0,5,60,2,-1,-1,2,600,-1,1,1,1,-1,1,-1,-1,-1','user1',NULL,NULL,0,38);
CREATE TABLE gate_holds (
	cluster TEXT NOT NULL, 
	job_id TEXT NOT NULL, 
	job_ctime BIGINT NOT NULL, 
	state TEXT NOT NULL, 
	counted BOOLEAN NOT NULL, 
	reason TEXT NOT NULL, 
	CONSTRAINT pk_gate_holds PRIMARY KEY (cluster, job_id)
);
CREATE TABLE gate_notices (
	cluster TEXT NOT NULL, 
	account TEXT NOT NULL, 
	percent BIGINT NOT NULL, 
	expires_at BIGINT, 
	expired BOOLEAN NOT NULL, 
	CONSTRAINT pk_gate_notices PRIMARY KEY (cluster, account)
);
CREATE TABLE gate_requests (
	cluster TEXT NOT NULL, 
	serial BIGINT NOT NULL, 
	kind TEXT NOT NULL, 
	time BIGINT NOT NULL, 
	position BIGINT NOT NULL, 
	account TEXT NOT NULL, 
	user TEXT NOT NULL, 
	amount BIGINT NOT NULL, 
	total BIGINT NOT NULL, 
	job_id TEXT, 
	subject TEXT, 
	CONSTRAINT pk_gate_requests PRIMARY KEY (cluster, serial)
);
CREATE TABLE gate_tallies (
	cluster TEXT NOT NULL, 
	serial BIGINT NOT NULL, 
	CONSTRAINT pk_gate_tallies PRIMARY KEY (cluster)
);
CREATE TABLE jobs (
	cluster TEXT NOT NULL, 
	id TEXT NOT NULL, 
	ctime BIGINT NOT NULL, 
	state TEXT, 
	array_id TEXT, 
	array_index BIGINT, 
	subjobs BIGINT, 
	user TEXT, 
	"group" TEXT, 
	account TEXT, 
	project TEXT, 
	name TEXT, 
	queue TEXT, 
	reservation_id TEXT, 
	depend TEXT, 
	eligible_at BIGINT, 
	started_at BIGINT, 
	ended_at BIGINT, 
	exit_status BIGINT, 
	cpus BIGINT, 
	gpus BIGINT, 
	nodes BIGINT, 
	memory_bytes BIGINT, 
	walltime_seconds BIGINT, 
	max_walltime_seconds BIGINT, 
	"select" TEXT, 
	place TEXT, 
	exec_vnode TEXT, 
	runs BIGINT, 
	run_seconds BIGINT, 
	cpu_seconds BIGINT, 
	gpu_seconds BIGINT, 
	node_seconds BIGINT, 
	cput_seconds BIGINT, 
	used_memory_bytes BIGINT, 
	trace_fields TEXT, 
	CONSTRAINT pk_jobs PRIMARY KEY (id, cluster, ctime)
);
INSERT INTO "jobs" VALUES('mars','0.mars',1798712254,'finished',NULL,NULL,NULL,'alice','staff','physics','_pbs_project_default','twice','workq',NULL,NULL,1798712254,1798712254,1798712315,0,12,NULL,3,NULL,600,NULL,'1:ncpus=4:host=mars+1:ncpus=4:host=n1+1:ncpus=4:host=n2','free','(mars:ncpus=4)+(n1:ncpus=4)+(n2:ncpus=4)',1,24,108,0,27,0,2777088,NULL);
INSERT INTO "jobs" VALUES('mars','1.mars',1798712316,'finished',NULL,NULL,NULL,'alice','staff','physics','_pbs_project_default','late','workq',NULL,NULL,1798712316,1798712316,1798712377,0,12,NULL,3,NULL,600,NULL,'1:ncpus=4:host=mars+1:ncpus=4:host=n1+1:ncpus=4:host=n2','free','(mars:ncpus=4)+(n1:ncpus=4)+(n2:ncpus=4)',1,12,96,0,24,0,2519040,NULL);
INSERT INTO "jobs" VALUES('mars','2.mars',1798712377,'finished',NULL,NULL,NULL,'alice','staff','physics','_pbs_project_default','again','workq',NULL,NULL,1798712377,1798712377,1798712458,0,12,NULL,3,NULL,600,NULL,'1:ncpus=4:host=mars+1:ncpus=4:host=n1+1:ncpus=4:host=n2','free','(mars:ncpus=4)+(n1:ncpus=4)+(n2:ncpus=4)',2,57,540,0,135,0,2637824,NULL);
INSERT INTO "jobs" VALUES('mars','3.mars',1798712458,'terminated',NULL,NULL,NULL,'alice','staff','physics','_pbs_project_default','cut','workq',NULL,NULL,1798712458,1798712458,1798712519,271,12,NULL,3,NULL,600,NULL,'1:ncpus=4:host=mars+1:ncpus=4:host=n1+1:ncpus=4:host=n2','free','(mars:ncpus=4)+(n1:ncpus=4)+(n2:ncpus=4)',1,34,324,0,81,0,2441216,NULL);
INSERT INTO "jobs" VALUES('mars','4.mars',1798712520,'terminated',NULL,NULL,NULL,'bob','staff','chem','_pbs_project_default','waits','parked',NULL,NULL,1798712520,NULL,1798712522,NULL,1,NULL,1,NULL,NULL,NULL,'1:ncpus=1','pack',NULL,0,0,0,0,0,NULL,NULL,NULL);
INSERT INTO "jobs" VALUES('mars','5.mars',1798712528,'terminated',NULL,NULL,NULL,'bob','staff','chem','_pbs_project_default','lost','workq',NULL,NULL,1798712528,1798712528,1798712558,NULL,4,NULL,1,NULL,600,NULL,'1:ncpus=4:host=n2','free','(n2:ncpus=4)',1,30,120,0,30,NULL,NULL,NULL);
INSERT INTO "jobs" VALUES('trace','1.trace',1700000000,'finished',NULL,NULL,NULL,'user1','group1','group1',NULL,NULL,'queue1',NULL,NULL,NULL,1700000005,1700000065,0,2,NULL,NULL,NULL,600,NULL,NULL,NULL,NULL,1,60,120,0,0,NULL,NULL,'1,1,0,5,60,2,-1,-1,2,600,-1,1,1,1,-1,1,-1,-1,-1');
CREATE TABLE occurrences (
	cluster TEXT NOT NULL, 
	reservation_id TEXT NOT NULL, 
	reservation_ctime BIGINT NOT NULL, 
	number BIGINT NOT NULL, 
	state TEXT, 
	start BIGINT, 
	"end" BIGINT, 
	user TEXT, 
	account TEXT, 
	exec_vnode TEXT, 
	cpus BIGINT, 
	gpus BIGINT, 
	nodes BIGINT, 
	memory_bytes BIGINT, 
	cpu_seconds BIGINT, 
	gpu_seconds BIGINT, 
	node_seconds BIGINT, 
	memory_mb_seconds BIGINT, 
	CONSTRAINT pk_occurrences PRIMARY KEY (reservation_id, cluster, reservation_ctime, number)
);
CREATE TABLE pbslife_version (
	version_num VARCHAR(32) NOT NULL, 
	PRIMARY KEY (version_num)
);
INSERT INTO "pbslife_version" VALUES('0001');
CREATE TABLE problems (
	cluster TEXT NOT NULL, 
	kind TEXT NOT NULL, 
	place TEXT NOT NULL, 
	message TEXT NOT NULL, 
	lost_events BIGINT NOT NULL, 
	found_at BIGINT NOT NULL, 
	CONSTRAINT pk_problems PRIMARY KEY (cluster, kind, place)
);
CREATE TABLE reservations (
	cluster TEXT NOT NULL, 
	id TEXT NOT NULL, 
	ctime BIGINT NOT NULL, 
	state TEXT, 
	user TEXT, 
	name TEXT, 
	account TEXT, 
	queue TEXT, 
	start BIGINT, 
	"end" BIGINT, 
	ended_at BIGINT, 
	rule TEXT, 
	timezone TEXT, 
	occurrences BIGINT, 
	job_id TEXT, 
	cpus BIGINT, 
	gpus BIGINT, 
	nodes BIGINT, 
	memory_bytes BIGINT, 
	"select" TEXT, 
	place TEXT, 
	exec_vnode TEXT, 
	CONSTRAINT pk_reservations PRIMARY KEY (id, cluster, ctime)
);
CREATE TABLE runs (
	cluster TEXT NOT NULL, 
	job_id TEXT NOT NULL, 
	job_ctime BIGINT NOT NULL, 
	number BIGINT NOT NULL, 
	started_at BIGINT, 
	ended_at BIGINT, 
	run_count BIGINT, 
	outcome TEXT, 
	exit_status BIGINT, 
	user TEXT, 
	account TEXT, 
	project TEXT, 
	queue TEXT, 
	reservation_id TEXT, 
	wait_seconds BIGINT, 
	walltime_seconds BIGINT, 
	hosts TEXT, 
	cpus BIGINT, 
	gpus BIGINT, 
	nodes BIGINT, 
	memory_bytes BIGINT, 
	seconds BIGINT, 
	suspended_seconds BIGINT, 
	cpu_seconds BIGINT, 
	gpu_seconds BIGINT, 
	node_seconds BIGINT, 
	memory_mb_seconds BIGINT, 
	cput_seconds BIGINT, 
	used_memory_bytes BIGINT, 
	CONSTRAINT pk_runs PRIMARY KEY (job_id, cluster, job_ctime, number)
);
INSERT INTO "runs" VALUES('mars','0.mars',1798712254,1,1798712254,1798712315,1,'finished',0,'alice','physics','_pbs_project_default','workq',NULL,0,600,'mars n1 n2',12,0,3,0,24,0,108,0,27,0,0,2777088);
INSERT INTO "runs" VALUES('mars','1.mars',1798712316,1,1798712316,1798712377,1,'finished',0,'alice','physics','_pbs_project_default','workq',NULL,0,600,'mars n1 n2',12,0,3,0,12,0,96,0,24,0,0,2519040);
INSERT INTO "runs" VALUES('mars','2.mars',1798712377,1,1798712377,1798712416,1,'requeued',-11,'alice','physics','_pbs_project_default','workq',NULL,0,600,'mars n1 n2',12,0,3,0,27,0,180,0,45,0,0,2637824);
INSERT INTO "runs" VALUES('mars','2.mars',1798712377,2,1798712416,1798712458,2,'finished',0,'alice','physics','_pbs_project_default','workq',NULL,0,600,'mars n1 n2',12,0,3,0,30,0,360,0,90,0,0,2560000);
INSERT INTO "runs" VALUES('mars','3.mars',1798712458,1,1798712458,1798712519,1,'terminated',271,'alice','physics','_pbs_project_default','workq',NULL,0,600,'mars n1 n2',12,0,3,0,34,0,324,0,81,0,0,2441216);
INSERT INTO "runs" VALUES('mars','5.mars',1798712528,1,1798712528,1798712558,NULL,'terminated',NULL,'bob','chem','_pbs_project_default','workq',NULL,0,600,'n2',4,0,1,0,30,0,120,0,30,0,NULL,NULL);
INSERT INTO "runs" VALUES('trace','1.trace',1700000000,1,1700000005,1700000065,1,'finished',0,'user1','group1',NULL,'queue1',NULL,5,600,'',2,0,0,0,60,0,120,0,0,0,NULL,NULL);
CREATE TABLE set_aside (
	subscriber TEXT NOT NULL, 
	seq BIGINT NOT NULL, 
	reason TEXT NOT NULL, 
	set_aside_at BIGINT NOT NULL, 
	resend BOOLEAN NOT NULL, 
	CONSTRAINT pk_set_aside PRIMARY KEY (subscriber, seq), 
	CONSTRAINT fk_set_aside_subscriber FOREIGN KEY(subscriber) REFERENCES subscriptions (name) ON DELETE CASCADE
);
CREATE TABLE subscriptions (
	name TEXT NOT NULL, 
	destination TEXT NOT NULL, 
	types TEXT NOT NULL, 
	cluster TEXT, 
	position BIGINT NOT NULL, 
	revision BIGINT NOT NULL, 
	imported_through BIGINT NOT NULL, 
	imported_since BIGINT, 
	delivered_at BIGINT, 
	failures INTEGER NOT NULL, 
	error TEXT, 
	retry_at DOUBLE NOT NULL, 
	CONSTRAINT pk_subscriptions PRIMARY KEY (name)
);
CREATE TABLE tokens (
	name TEXT NOT NULL, 
	role TEXT NOT NULL, 
	user TEXT, 
	created_at BIGINT NOT NULL, 
	expires_at BIGINT, 
	revoked_at BIGINT, 
	digest BLOB NOT NULL, 
	CONSTRAINT pk_tokens PRIMARY KEY (name), 
	CONSTRAINT uq_tokens_digest UNIQUE (digest)
);
CREATE INDEX ix_jobs_live_project ON jobs (cluster, lower(project)) WHERE ended_at IS NULL;
CREATE INDEX ix_jobs_live_account ON jobs (cluster, lower(account)) WHERE ended_at IS NULL;
CREATE INDEX ix_jobs_user_ctime ON jobs (user, ctime);
CREATE INDEX ix_runs_reserved ON runs (reservation_id) WHERE reservation_id IS NOT NULL;
CREATE INDEX ix_runs_ended_at_started_at ON runs (ended_at, started_at);
CREATE INDEX ix_reservations_live ON reservations (cluster) WHERE ended_at IS NULL;
CREATE INDEX ix_occurrences_end ON occurrences ("end");
CREATE INDEX ix_events_subject ON events (subject);
CREATE INDEX ix_bank_accounts_cluster_parent ON bank_accounts (cluster, parent);
CREATE INDEX ix_bank_accounts_cluster_revision ON bank_accounts (cluster, revision);
CREATE INDEX ix_bank_members_cluster_user_account ON bank_members (cluster, user, account);
CREATE INDEX ix_bank_entries_funding ON bank_entries (cluster, account, subject) WHERE subject IS NULL;
CREATE INDEX ix_bank_entries_cluster_account_end ON bank_entries (cluster, account, "end");
CREATE TRIGGER bank_entries_no_update BEFORE update ON bank_entries BEGIN SELECT RAISE(ABORT, 'the ledger only appends'); END;
CREATE TRIGGER bank_entries_no_delete BEFORE delete ON bank_entries BEGIN SELECT RAISE(ABORT, 'the ledger only appends'); END;
COMMIT;
