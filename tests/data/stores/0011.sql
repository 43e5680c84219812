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
INSERT INTO "alterations" VALUES('mars','R5.mars',1798769700,1,1798769760,'alice','reserve_duration','3600','1:30:00',1);
CREATE TABLE bank_accounts (
	cluster TEXT NOT NULL, 
	"key" TEXT NOT NULL, 
	name TEXT NOT NULL, 
	parent TEXT, 
	deleted BOOLEAN NOT NULL, 
	revision BIGINT NOT NULL, 
	title TEXT, 
	cost_centre TEXT, 
	addresses TEXT, 
	CONSTRAINT pk_bank_accounts PRIMARY KEY (cluster, "key"), 
	CONSTRAINT fk_bank_accounts_cluster FOREIGN KEY(cluster) REFERENCES bank_clusters (name)
);
INSERT INTO "bank_accounts" VALUES('mars','physics','physics',NULL,0,25,NULL,NULL,NULL);
INSERT INTO "bank_accounts" VALUES('mars','chem','chem',NULL,0,22,NULL,NULL,NULL);
CREATE TABLE bank_caps (
	cluster TEXT NOT NULL, 
	account TEXT NOT NULL, 
	unit TEXT NOT NULL, 
	user TEXT NOT NULL, 
	amount BIGINT NOT NULL, 
	CONSTRAINT pk_bank_caps PRIMARY KEY (cluster, account, unit, user), 
	CONSTRAINT fk_bank_caps_cluster_account FOREIGN KEY(cluster, account) REFERENCES bank_accounts (cluster, "key")
);
CREATE TABLE bank_changes (
	id INTEGER NOT NULL, 
	cluster TEXT NOT NULL, 
	account TEXT, 
	action TEXT NOT NULL, 
	details TEXT NOT NULL, 
	time BIGINT NOT NULL, 
	author TEXT NOT NULL, 
	reason TEXT NOT NULL, 
	CONSTRAINT pk_bank_changes PRIMARY KEY (id)
);
INSERT INTO "bank_changes" VALUES(1,'mars',NULL,'cluster-set','{"mode": "enforce", "account_from": "account"}',1798754640,'root','');
INSERT INTO "bank_changes" VALUES(2,'mars','physics','created','{"parent": null}',1798754640,'root','');
INSERT INTO "bank_changes" VALUES(3,'mars','physics','member-added','{"user": "alice"}',1798754640,'root','');
INSERT INTO "bank_changes" VALUES(4,'mars','physics','default','{"user": "alice"}',1798754640,'root','');
INSERT INTO "bank_changes" VALUES(5,'mars','chem','created','{"parent": null}',1798754640,'root','');
INSERT INTO "bank_changes" VALUES(6,'mars','chem','member-added','{"user": "bob"}',1798754640,'root','');
INSERT INTO "bank_changes" VALUES(7,'mars','chem','default','{"user": "bob"}',1798754640,'root','');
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
INSERT INTO "bank_clusters" VALUES('mars','enforce','account',25,8,0,'{"chunk_resources":["accelerator","accelerator_group","accelerator_memory","accelerator_model","aoe","arch","eoe","hbmem","host","mem","mpiprocs","naccelerators","nchunk","ncpus","ompthreads","vmem","vnode","vntype"],"name":"mars","nodes":[{"exclusive":false,"host_size":[8,0,34359738368],"hosts":["mars","n1","n2"],"labels":{"arch":"linux"},"queue":"","size":[8,0,34359738368],"vnodes":["mars","n1","n2"]}],"queues":{"workq":{"enabled":"True","queue_type":"Execution"}},"resources":["accelerator","accelerator_group","accelerator_memory","accelerator_model","aoe","arch","cpupercent","cput","energy","eoe","exec_vnode","file","hbmem","host","hpm","max_walltime","mem","min_walltime","mpiprocs","naccelerators","nchunk","ncpus","nice","nodect","nodemask","nodes","ompthreads","partition","pcap_accelerator","pcap_node","pcput","pgov","place","pmem","preempt_targets","pstate","pvmem","resc","select","site","soft_walltime","software","ssinodes","start_time","vmem","vnode","vntype","walltime"],"server":{"default_chunk.ncpus":"1","default_queue":"workq","max_array_size":"10000","resources_default.ncpus":"1"},"size_resources":["accelerator_memory","file","hbmem","mem","pmem","pvmem","vmem"]}');
CREATE TABLE bank_credits (
	cluster TEXT NOT NULL, 
	account TEXT NOT NULL, 
	unit TEXT NOT NULL, 
	amount BIGINT NOT NULL, 
	CONSTRAINT pk_bank_credits PRIMARY KEY (cluster, account, unit), 
	CONSTRAINT fk_bank_credits_cluster_account FOREIGN KEY(cluster, account) REFERENCES bank_accounts (cluster, "key")
);
CREATE TABLE bank_earlier_terms (
	cluster TEXT NOT NULL, 
	subject TEXT NOT NULL, 
	item TEXT NOT NULL, 
	terms TEXT NOT NULL, 
	CONSTRAINT pk_bank_earlier_terms PRIMARY KEY (cluster, subject, item)
);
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
	unit TEXT NOT NULL, 
	award TEXT, 
	dated BIGINT NOT NULL, 
	id INTEGER NOT NULL, 
	CONSTRAINT pk_bank_entries PRIMARY KEY (id), 
	CONSTRAINT fk_bank_entries_cluster_account FOREIGN KEY(cluster, account) REFERENCES bank_accounts (cluster, "key"), 
	CONSTRAINT uq_bank_entries_subject_cluster_item_step UNIQUE (subject, cluster, item, step), 
	CONSTRAINT ck_bank_entries_sign CHECK (kind IN ('deposit', 'refund') AND amount > 0 OR kind IN ('deduction', 'void') AND amount < 0 OR kind = 'charge' AND amount <= 0 OR kind = 'reversal' AND amount >= 0 OR kind = 'expiry' AND amount = 0 OR kind IN ('transfer', 'amendment', 'carried'))
);
INSERT INTO "bank_entries" VALUES('mars','physics','deposit',7200000000,1798754640,'root','deposit by an admin',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'cpu-hours',NULL,1798754640,1);
INSERT INTO "bank_entries" VALUES('mars','chem','deposit',4320000000,1798754640,'root','deposit by an admin',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'cpu-hours',NULL,1798754640,2);
INSERT INTO "bank_entries" VALUES('mars','physics','charge',-192000000,1798758540,'pbslife','run of 8 cpus for 00:40:00',1798754700,1798757100,NULL,NULL,NULL,'alice','0.mars',1798754700,'1798757100/1',0,'{"account_field":"account","weights":[["ncpus",10000,1]]}','cpu-hours',NULL,1798757100,3);
INSERT INTO "bank_entries" VALUES('mars','chem','charge',-72000000,1798758540,'pbslife','run of 4 cpus for 00:30:00',1798754940,1798756740,NULL,NULL,NULL,'bob','2[1].mars',1798754940,'1798756740/1',0,'{"account_field":"account","weights":[["ncpus",10000,1]]}','cpu-hours',NULL,1798756740,4);
INSERT INTO "bank_entries" VALUES('mars','chem','charge',-28800000,1798758540,'pbslife','run of 4 cpus for 00:12:00',1798754940,1798755660,NULL,NULL,NULL,'bob','2[2].mars',1798754940,'1798755660/1',0,'{"account_field":"account","weights":[["ncpus",10000,1]]}','cpu-hours',NULL,1798755660,5);
INSERT INTO "bank_entries" VALUES('mars','chem','charge',-72000000,1798758540,'pbslife','run of 4 cpus for 00:30:00',1798754940,1798756740,NULL,NULL,NULL,'bob','2[3].mars',1798754940,'1798756740/1',0,'{"account_field":"account","weights":[["ncpus",10000,1]]}','cpu-hours',NULL,1798756740,6);
INSERT INTO "bank_entries" VALUES('mars','physics','charge',-720000000,1798769640,'pbslife','run of 8 cpus for 02:30:00',1798757100,1798766100,NULL,NULL,NULL,'alice','1.mars',1798754760,'1798766100/1',0,'{"account_field":"account","weights":[["ncpus",10000,1]]}','cpu-hours',NULL,1798766100,7);
INSERT INTO "bank_entries" VALUES('mars','chem','charge',-24000000,1798769640,'pbslife','run of 2 cpus for 00:20:00',1798758840,1798760040,NULL,NULL,NULL,'bob','4.mars',1798758840,'1798760040/1',0,'{"account_field":"account","weights":[["ncpus",10000,1]]}','cpu-hours',NULL,1798760040,8);
INSERT INTO "bank_entries" VALUES('mars','chem','charge',-124800000,1798771440,'pbslife','run of 8 cpus for 00:26:00',1798769880,1798771440,NULL,NULL,NULL,'bob','7.mars',1798769880,'1798771440/1',0,'{"account_field":"account","weights":[["ncpus",10000,1]]}','cpu-hours',NULL,1798771440,9);
INSERT INTO "bank_entries" VALUES('mars','chem','charge',-432000000,1798782240,'pbslife','run of 8 cpus for 01:30:00',1798771440,1798776840,NULL,NULL,NULL,'bob','7.mars',1798769880,'1798776840/2',0,'{"account_field":"account","weights":[["ncpus",10000,1]]}','cpu-hours',NULL,1798776840,10);
INSERT INTO "bank_entries" VALUES('mars','physics','charge',-432000000,1798782240,'pbslife','reservation of 8 cpus for 01:30:00',1798773240,1798778640,NULL,NULL,NULL,'alice','R5.mars',1798769700,'1798773240',0,'{"account_field":"account","weights":[["ncpus",10000,1]]}','cpu-hours',NULL,1798778640,11);
CREATE TABLE bank_managers (
	cluster TEXT NOT NULL, 
	account TEXT NOT NULL, 
	user TEXT NOT NULL, 
	is_pi BOOLEAN NOT NULL, 
	CONSTRAINT pk_bank_managers PRIMARY KEY (cluster, account, user), 
	CONSTRAINT fk_bank_managers_cluster_account FOREIGN KEY(cluster, account) REFERENCES bank_accounts (cluster, "key")
);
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
INSERT INTO "bank_members" VALUES('mars','chem','bob',1);
INSERT INTO "bank_members" VALUES('mars','physics','alice',1);
CREATE TABLE bank_passes (
	cluster TEXT NOT NULL, 
	number BIGINT NOT NULL, 
	account TEXT NOT NULL, 
	user TEXT NOT NULL, 
	unit TEXT NOT NULL, 
	most BIGINT, 
	given_at BIGINT NOT NULL, 
	ends_at BIGINT NOT NULL, 
	author TEXT NOT NULL, 
	reason TEXT NOT NULL, 
	used_at BIGINT, 
	subject TEXT, 
	CONSTRAINT pk_bank_passes PRIMARY KEY (cluster, number), 
	CONSTRAINT fk_bank_passes_cluster_account FOREIGN KEY(cluster, account) REFERENCES bank_accounts (cluster, "key")
);
CREATE TABLE bank_policies (
	cluster TEXT NOT NULL, 
	number BIGINT NOT NULL, 
	starts_at BIGINT NOT NULL, 
	applied_at BIGINT NOT NULL, 
	author TEXT NOT NULL, 
	reason TEXT NOT NULL, 
	source TEXT NOT NULL, 
	compiled TEXT NOT NULL, 
	replaced_at BIGINT, 
	CONSTRAINT pk_bank_policies PRIMARY KEY (cluster, number), 
	CONSTRAINT fk_bank_policies_cluster FOREIGN KEY(cluster) REFERENCES bank_clusters (name)
);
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
CREATE TABLE bank_requests (
	caller TEXT NOT NULL, 
	"key" TEXT NOT NULL, 
	digest TEXT NOT NULL, 
	reply TEXT NOT NULL, 
	time BIGINT NOT NULL, 
	CONSTRAINT pk_bank_requests PRIMARY KEY (caller, "key")
);
CREATE TABLE bank_totals (
	cluster TEXT NOT NULL, 
	account TEXT NOT NULL, 
	unit TEXT NOT NULL, 
	period BIGINT NOT NULL, 
	user TEXT NOT NULL, 
	usage BIGINT NOT NULL, 
	CONSTRAINT pk_bank_totals PRIMARY KEY (cluster, account, unit, period, user), 
	CONSTRAINT fk_bank_totals_cluster_account FOREIGN KEY(cluster, account) REFERENCES bank_accounts (cluster, "key")
)
 WITHOUT ROWID

;
INSERT INTO "bank_totals" VALUES('mars','chem','cpu-hours',1798754640,'bob',753600000);
INSERT INTO "bank_totals" VALUES('mars','physics','cpu-hours',1798754640,'alice',1344000000);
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
INSERT INTO "clusters" VALUES('mars','mars',NULL,'edb505355f4c91df:12399:24:0','20270101:5904',1798787040,1798787040);
CREATE TABLE erased_files (
	cluster TEXT NOT NULL, 
	pseudonym TEXT NOT NULL, 
	CONSTRAINT pk_erased_files PRIMARY KEY (cluster, pseudonym)
);
CREATE TABLE erasures (
	pseudonym TEXT NOT NULL, 
	salt TEXT NOT NULL, 
	digest TEXT NOT NULL, 
	erased_at BIGINT NOT NULL, 
	has_account BOOLEAN NOT NULL, 
	has_group BOOLEAN NOT NULL, 
	is_ambiguous BOOLEAN NOT NULL, 
	stage TEXT NOT NULL, 
	CONSTRAINT pk_erasures PRIMARY KEY (pseudonym)
);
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
INSERT INTO "events" VALUES(X'006B36D150CAA80B8CA2AA65D88E','mars',1798754640,1386738149811552256,'pbs.node.changed','mars',NULL,'{"details":{"down":false,"offline":false,"cpus":8,"gpus":0,"host":"mars","mom":"mars"}}',NULL,NULL,'{"node":"mars","change":"added","state":"up","host":"mars","cpus":8,"gpus":0}',1,1);
INSERT INTO "events" VALUES(X'006B36D15026B27E388D87CCCD8A','mars',1798754640,1386738149811552256,'pbs.node.changed','n1',NULL,'{"details":{"down":false,"offline":false,"cpus":8,"gpus":0,"host":"n1","mom":"n1"}}',NULL,NULL,'{"node":"n1","change":"added","state":"up","host":"n1","cpus":8,"gpus":0}',1,2);
INSERT INTO "events" VALUES(X'006B36D150605377743A0E3E56DE','mars',1798754640,1386738149811552256,'pbs.node.changed','n2',NULL,'{"details":{"down":false,"offline":false,"cpus":8,"gpus":0,"host":"n2","mom":"n2"}}',NULL,NULL,'{"node":"n2","change":"added","state":"up","host":"n2","cpus":8,"gpus":0}',1,3);
INSERT INTO "events" VALUES(X'006B36D18C5DE33883C0DC67E450','mars',1798754700,1386738149811552256,'pbs.job.submit.requested',NULL,NULL,'{"requestor":"alice","requestor_host":"mars","attributes":{"Job_Name":"mesh","Hold_Types":"n","Checkpoint":"u","Join_Path":"n","Keep_Files":"n","Mail_Points":"a","Priority":"0","Rerunable":"True","Resource_List.walltime":"1:00:00","Resource_List.select":"1:ncpus=8","Account_Name":"physics"},"details":{"asked":{"Account_Name":null}}}','alice','alice',NULL,1,4);
INSERT INTO "events" VALUES(X'006B36D18CB54B9224D91F8176A2','mars',1798754700,1386738149811552257,'pbs.job.queued','0.mars','Q','user=alice group=staff account="physics" project=_pbs_project_default jobname=mesh queue=workq ctime=1798754700 qtime=1798754700 etime=1798754700ncpus=8nodect=1place=freeselect=1:ncpus=8walltime=01:00:00','alice',NULL,NULL,1,5);
INSERT INTO "events" VALUES(X'006B36D18C171420217508A81B91','mars',1798754700,1386738149811552875,'pbs.job.started','0.mars','S','user=alice group=staff account="physics" project=_pbs_project_default jobname=mesh queue=workq ctime=1798754700 qtime=1798754700 etime=1798754700 start=1798754700 exec_host=mars/0*8 exec_vnode=(mars:ncpus=8)ncpus=8nodect=1place=freeselect=1:ncpus=8walltime=01:00:00 resource_assigned.ncpus=8','alice',NULL,NULL,1,6);
INSERT INTO "events" VALUES(X'006B36D1C82ABB97B91624564A9F','mars',1798754760,1386738149811553668,'pbs.job.submit.requested',NULL,NULL,'{"requestor":"alice","requestor_host":"mars","attributes":{"Job_Name":"solve","depend":"afterok:0.mars","Hold_Types":"n","Checkpoint":"u","Join_Path":"n","Keep_Files":"n","Mail_Points":"a","Priority":"0","Rerunable":"True","Resource_List.walltime":"2:00:00","Resource_List.ncpus":"8","Account_Name":"physics"},"details":{"asked":{"Account_Name":null}}}','alice','alice',NULL,1,7);
INSERT INTO "events" VALUES(X'006B36D1C8C932F2DABB5B3E817D','mars',1798754760,1386738149811553669,'pbs.job.queued','1.mars','Q','user=alice group=staff account="physics" project=_pbs_project_default jobname=solve queue=workq ctime=1798754760 qtime=1798754760 etime=0 depend=afterok:0.mars@marsncpus=8nodect=1place=packselect=1:ncpus=8walltime=02:00:00','alice',NULL,NULL,1,8);
INSERT INTO "events" VALUES(X'006B36D1C83D8E59B26162683D30','mars',1798754760,1386738149811554324,'pbs.job.held','1.mars',NULL,'{"attributes":{"ctime":"1798754760"},"details":{"holds":"s","cause":"dependency"}}','alice',NULL,'{"user":"alice"}',1,9);
INSERT INTO "events" VALUES(X'006B36D20441FD2073BF582C9332','mars',1798754820,1386738149811554324,'pbs.job.alter.requested','1.mars',NULL,'{"requestor":"alice","requestor_host":"mars","attributes":{"Resource_List.walltime":"3:00:00"},"previous":{"Job_Name":"solve","queue":"workq","Account_Name":"physics","project":"_pbs_project_default","depend":"afterok:0.mars@mars","Hold_Types":"s","Checkpoint":"u","Error_Path":"mars:/home/alice/solve.e1","Join_Path":"n","Keep_Files":"n","Mail_Points":"a","Output_Path":"mars:/home/alice/solve.o1","Priority":"0","Rerunable":"True","eligible_time":"00:00:00","Job_Owner":"alice@mars","euser":"alice","egroup":"staff","job_state":"H","ctime":"1798754760","qtime":"1798754760","Resource_List.walltime":"02:00:00","Resource_List.ncpus":"8","Resource_List.select":"1:ncpus=8","Resource_List.place":"pack","Resource_List.nodect":"1"}}','alice','alice',NULL,1,10);
INSERT INTO "events" VALUES(X'006B36D2049EB192FF8AE3AA0B4C','mars',1798754820,1386738149811554325,'pbs.job.altered','1.mars','a','Resource_List.walltime=03:00:00','alice',NULL,'{"queue":"workq","user":"alice","group":"staff","project":"_pbs_project_default","account":"physics","name":"solve","ctime":1798754760,"qtime":1798754760,"etime":0,"dependencies":[{"type":"afterok","jobs":["0.mars"]}],"resources":{"ncpus":8,"nodect":1,"place":"pack","select":"1:ncpus=8","walltime":10800},"chunks":[{"count":1,"resources":{"ncpus":8}}],"changes":{"Resource_List.walltime":{"old":7200,"new":10800,"unset":false}},"requestor":"alice","requestor_host":"mars"}',1,11);
INSERT INTO "events" VALUES(X'006B36D240CC44BA2B1478BBF3A0','mars',1798754880,1386738149811554446,'pbs.job.alter.requested','1.mars',NULL,'{"requestor":"bob","requestor_host":"mars","attributes":{"Job_Name":"mine-now"},"previous":{"Job_Name":"solve","queue":"workq","Account_Name":"physics","project":"_pbs_project_default","depend":"afterok:0.mars@mars","Hold_Types":"s","Checkpoint":"u","Error_Path":"mars:/home/alice/solve.e1","Join_Path":"n","Keep_Files":"n","Mail_Points":"a","Output_Path":"mars:/home/alice/solve.o1","Priority":"0","Rerunable":"True","eligible_time":"00:00:00","Job_Owner":"alice@mars","euser":"alice","egroup":"staff","job_state":"H","ctime":"1798754760","qtime":"1798754760","Resource_List.walltime":"03:00:00","Resource_List.ncpus":"8","Resource_List.select":"1:ncpus=8","Resource_List.place":"pack","Resource_List.nodect":"1"}}','alice','bob',NULL,1,12);
INSERT INTO "events" VALUES(X'006B36D27C7DD3442A4C8507E2A0','mars',1798754940,1386738149811554446,'pbs.job.submit.requested',NULL,NULL,'{"requestor":"bob","requestor_host":"mars","attributes":{"Job_Name":"sweep","array_indices_submitted":"1-3","Hold_Types":"n","Checkpoint":"u","Join_Path":"n","Keep_Files":"n","Mail_Points":"a","Priority":"0","Rerunable":"True","Resource_List.walltime":"1:00:00","Resource_List.ncpus":"4","Account_Name":"chem"},"details":{"asked":{"Account_Name":null}}}','bob','bob',NULL,1,13);
INSERT INTO "events" VALUES(X'006B36D27C2CA66EA48AC5F47370','mars',1798754940,1386738149811554447,'pbs.job.queued','2[].mars','Q','user=bob group=staff account="chem" project=_pbs_project_default jobname=sweep queue=workq ctime=1798754940 qtime=1798754940 etime=1798754940 array_indices=1-3ncpus=4nodect=1place=packselect=1:ncpus=4walltime=01:00:00','bob',NULL,NULL,1,14);
INSERT INTO "events" VALUES(X'006B36D27C085BB3CB01B26EBF39','mars',1798754940,1386738149811555097,'pbs.job.started','2[].mars','S','user=bob group=staff account="chem" project=_pbs_project_default jobname=sweep queue=workq ctime=1798754940 qtime=1798754940 etime=1798754940 start=1798754940 array_indices=1-3ncpus=4nodect=1place=packselect=1:ncpus=4walltime=01:00:00','bob',NULL,NULL,1,15);
INSERT INTO "events" VALUES(X'006B36D27C19539C4343C5DA51AA','mars',1798754940,1386738149811555781,'pbs.job.started','2[1].mars','S','user=bob group=staff account="chem" project=_pbs_project_default jobname=sweep queue=workq ctime=1798754940 qtime=1798754940 etime=1798754940 start=1798754940 exec_host=n1/0*4 exec_vnode=(n1:ncpus=4)ncpus=4nodect=1place=packselect=1:ncpus=4walltime=01:00:00 resource_assigned.ncpus=4','bob',NULL,NULL,1,16);
INSERT INTO "events" VALUES(X'006B36D27CA7B730889B03350DCC','mars',1798754940,1386738149811556565,'pbs.job.started','2[2].mars','S','user=bob group=staff account="chem" project=_pbs_project_default jobname=sweep queue=workq ctime=1798754940 qtime=1798754940 etime=1798754940 start=1798754940 exec_host=n1/1*4 exec_vnode=(n1:ncpus=4)ncpus=4nodect=1place=packselect=1:ncpus=4walltime=01:00:00 resource_assigned.ncpus=4','bob',NULL,NULL,1,17);
INSERT INTO "events" VALUES(X'006B36D27C2C7F0D6286A76DC64E','mars',1798754940,1386738149811557349,'pbs.job.started','2[3].mars','S','user=bob group=staff account="chem" project=_pbs_project_default jobname=sweep queue=workq ctime=1798754940 qtime=1798754940 etime=1798754940 start=1798754940 exec_host=n2/0*4 exec_vnode=(n2:ncpus=4)ncpus=4nodect=1place=packselect=1:ncpus=4walltime=01:00:00 resource_assigned.ncpus=4','bob',NULL,NULL,1,18);
INSERT INTO "events" VALUES(X'006B36D54CA312550A9D8CF0039C','mars',1798755660,1386738149811558133,'pbs.job.ended','2[2].mars','E','user=bob group=staff account="chem" project=_pbs_project_default jobname=sweep queue=workq ctime=1798754940 qtime=1798754940 etime=1798754940 start=1798754940 exec_host=n1/1*4 exec_vnode=(n1:ncpus=4)ncpus=4nodect=1place=packselect=1:ncpus=4walltime=01:00:00 session=1011 end=1798755660 Exit_status=3cpupercent=0cput=00:00:00mem=0kbncpus=4vmem=0kbwalltime=00:12:00 run_count=1','bob',NULL,NULL,1,19);
INSERT INTO "events" VALUES(X'006B36D98464A8C1A52CED85FE41','mars',1798756740,1386738149811559291,'pbs.job.ended','2[1].mars','E','user=bob group=staff account="chem" project=_pbs_project_default jobname=sweep queue=workq ctime=1798754940 qtime=1798754940 etime=1798754940 start=1798754940 exec_host=n1/0*4 exec_vnode=(n1:ncpus=4)ncpus=4nodect=1place=packselect=1:ncpus=4walltime=01:00:00 session=1010 end=1798756740 Exit_status=0cpupercent=0cput=00:00:00mem=0kbncpus=4vmem=0kbwalltime=00:30:00 run_count=1','bob',NULL,NULL,1,20);
INSERT INTO "events" VALUES(X'006B36D9842BEC5A3E93C278A828','mars',1798756740,1386738149811560449,'pbs.job.ended','2[3].mars','E','user=bob group=staff account="chem" project=_pbs_project_default jobname=sweep queue=workq ctime=1798754940 qtime=1798754940 etime=1798754940 start=1798754940 exec_host=n2/0*4 exec_vnode=(n2:ncpus=4)ncpus=4nodect=1place=packselect=1:ncpus=4walltime=01:00:00 session=1012 end=1798756740 Exit_status=0cpupercent=0cput=00:00:00mem=0kbncpus=4vmem=0kbwalltime=00:30:00 run_count=1','bob',NULL,NULL,1,21);
INSERT INTO "events" VALUES(X'006B36D984E2C2ED94D052DF22A0','mars',1798756740,1386738149811561607,'pbs.job.ended','2[].mars','E','user=bob group=staff account="chem" project=_pbs_project_default jobname=sweep queue=workq ctime=1798754940 qtime=1798754940 etime=1798754940 start=1798754940ncpus=4nodect=1place=packselect=1:ncpus=4walltime=01:00:00 session=0 end=1798756740 Exit_status=0 run_count=0','bob',NULL,'{"array_indices":"1-3"}',1,22);
INSERT INTO "events" VALUES(X'006B36DAECC661352D5F6994F0AF','mars',1798757100,1386738149811562355,'pbs.job.ended','0.mars','E','user=alice group=staff account="physics" project=_pbs_project_default jobname=mesh queue=workq ctime=1798754700 qtime=1798754700 etime=1798754700 start=1798754700 exec_host=mars/0*8 exec_vnode=(mars:ncpus=8)ncpus=8nodect=1place=freeselect=1:ncpus=8walltime=01:00:00 session=1009 end=1798757100 Exit_status=0cpupercent=0cput=00:00:00mem=0kbncpus=8vmem=0kbwalltime=00:40:00 run_count=1','alice',NULL,NULL,1,23);
INSERT INTO "events" VALUES(X'006B36DAECE15D6BCD52C576A973','mars',1798757100,1386738149811563523,'pbs.job.started','1.mars','S','user=alice group=staff account="physics" project=_pbs_project_default jobname=solve queue=workq ctime=1798754760 qtime=1798754760 etime=1798757100 start=1798757100 exec_host=mars/0*8 exec_vnode=(mars:ncpus=8)ncpus=8nodect=1place=packselect=1:ncpus=8walltime=03:00:00 resource_assigned.ncpus=8','alice',NULL,'{"dependencies":[{"type":"afterok","jobs":["0.mars"]}]}',1,24);
INSERT INTO "events" VALUES(X'006B36DAECAE9874B60E98DCB9D9','mars',1798757100,1386738149811552256,'pbs.job.released','1.mars',NULL,'{"attributes":{"ctime":"1798754760"},"details":{"holds":"s","cause":"dependency"}}','alice',NULL,'{"user":"alice"}',1,25);
INSERT INTO "events" VALUES(X'006B36E0C807E8965CA8891FE96D','mars',1798758600,1386738149811564318,'pbs.job.refused',NULL,NULL,'{"requestor":"bob","requestor_host":"mars","attributes":{"Job_Name":"huge","Hold_Types":"n","Checkpoint":"u","Join_Path":"n","Keep_Files":"n","Mail_Points":"a","Priority":"0","Rerunable":"True","Resource_List.walltime":"24:00:00","Resource_List.select":"3:ncpus=8","Account_Name":"chem"},"details":{"asked":{"Account_Name":null},"reason":"chem has 115.2 CPU hours available; this job needs 576 (24 cpus for 24:00:00). Lower walltime or ncpus, or ask for a deposit.","request":"pbs.job.submit.requested"}}','bob','bob',NULL,1,26);
INSERT INTO "events" VALUES(X'006B36E104015D5D16F3212F4C08','mars',1798758660,1386738149811564318,'pbs.job.refused',NULL,NULL,'{"requestor":"bob","requestor_host":"mars","attributes":{"Job_Name":"STDIN","Account_Name":"chem\" user=alice","Hold_Types":"n","Checkpoint":"u","Join_Path":"n","Keep_Files":"n","Mail_Points":"a","Priority":"0","Rerunable":"True","Resource_List.walltime":"1:00:00"},"details":{"reason":"Account_Name has a double quote, which would corrupt PBS''s accounting log: chem\" user=alice. Remove it and try again.","request":"pbs.job.submit.requested"}}','bob','bob',NULL,1,27);
INSERT INTO "events" VALUES(X'006B36E140C2C42316A67CAAC5A6','mars',1798758720,1386738149811564318,'pbs.job.submit.requested',NULL,NULL,'{"requestor":"bob","requestor_host":"mars","attributes":{"Job_Name":"typo","Hold_Types":"u","Checkpoint":"u","Join_Path":"n","Keep_Files":"n","Mail_Points":"a","Priority":"0","Rerunable":"True","Resource_List.walltime":"10:00","Account_Name":"chem"},"details":{"asked":{"Account_Name":null}}}','bob','bob',NULL,1,28);
INSERT INTO "events" VALUES(X'006B36E140A52B36DDE69BFD4257','mars',1798758720,1386738149811564319,'pbs.job.queued','3.mars','Q','user=bob group=staff account="chem" project=_pbs_project_default jobname=typo queue=workq ctime=1798758720 qtime=1798758720 etime=0ncpus=1nodect=1place=packselect=1:ncpus=1walltime=00:10:00','bob',NULL,NULL,1,29);
INSERT INTO "events" VALUES(X'006B36E140BE57E7E0AF7388C2A9','mars',1798758720,1386738149811564908,'pbs.job.held','3.mars',NULL,'{"requestor":"bob","attributes":{"ctime":"1798758720"},"details":{"holds":"u","cause":"submission"}}','bob',NULL,'{"user":"bob"}',1,30);
INSERT INTO "events" VALUES(X'006B36E17C0640E25A9406B832BA','mars',1798758780,1386738149811564909,'pbs.job.deleted','3.mars','D','requestor=bob@mars','bob','bob','{"queue":"workq","user":"bob","group":"staff","project":"_pbs_project_default","account":"chem","name":"typo","ctime":1798758720,"qtime":1798758720,"etime":0,"resources":{"ncpus":1,"nodect":1,"place":"pack","select":"1:ncpus=1","walltime":600},"chunks":[{"count":1,"resources":{"ncpus":1}}]}',1,31);
INSERT INTO "events" VALUES(X'006B36E1B82925DD172C7F95C262','mars',1798758840,1386738149811565004,'pbs.job.submit.requested',NULL,NULL,'{"requestor":"bob","requestor_host":"mars","attributes":{"Job_Name":"overrun","Hold_Types":"n","Checkpoint":"u","Join_Path":"n","Keep_Files":"n","Mail_Points":"a","Priority":"0","Rerunable":"True","Resource_List.walltime":"20:00","Resource_List.ncpus":"2","Account_Name":"chem"},"details":{"asked":{"Account_Name":null}}}','bob','bob',NULL,1,32);
INSERT INTO "events" VALUES(X'006B36E1B817E3E0FC018C605FE2','mars',1798758840,1386738149811565005,'pbs.job.queued','4.mars','Q','user=bob group=staff account="chem" project=_pbs_project_default jobname=overrun queue=workq ctime=1798758840 qtime=1798758840 etime=1798758840ncpus=2nodect=1place=packselect=1:ncpus=2walltime=00:20:00','bob',NULL,NULL,1,33);
INSERT INTO "events" VALUES(X'006B36E1B8798605B242F9DA8A7C','mars',1798758840,1386738149811565619,'pbs.job.started','4.mars','S','user=bob group=staff account="chem" project=_pbs_project_default jobname=overrun queue=workq ctime=1798758840 qtime=1798758840 etime=1798758840 start=1798758840 exec_host=n1/0*2 exec_vnode=(n1:ncpus=2)ncpus=2nodect=1place=packselect=1:ncpus=2walltime=00:20:00 resource_assigned.ncpus=2','bob',NULL,NULL,1,34);
INSERT INTO "events" VALUES(X'006B36E66889FA6F84C61185FE60','mars',1798760040,1386738149811566401,'pbs.job.ended','4.mars','E','user=bob group=staff account="chem" project=_pbs_project_default jobname=overrun queue=workq ctime=1798758840 qtime=1798758840 etime=1798758840 start=1798758840 exec_host=n1/0*2 exec_vnode=(n1:ncpus=2)ncpus=2nodect=1place=packselect=1:ncpus=2walltime=00:20:00 session=1014 end=1798760040 Exit_status=-29cpupercent=0cput=00:00:00mem=0kbncpus=2vmem=0kbwalltime=00:20:00 run_count=1','bob',NULL,NULL,1,35);
INSERT INTO "events" VALUES(X'006B36FE14E6BF5E590636BE6090','mars',1798766100,1396490817949925377,'pbs.job.ended','1.mars','E','user=alice group=staff account="physics" project=_pbs_project_default jobname=solve queue=workq ctime=1798754760 qtime=1798754760 etime=1798757100 start=1798757100 exec_host=mars/0*8 exec_vnode=(mars:ncpus=8)ncpus=8nodect=1place=packselect=1:ncpus=8walltime=03:00:00 session=1013 end=1798766100 Exit_status=0cpupercent=0cput=00:00:00mem=0kbncpus=8vmem=0kbwalltime=02:30:00 run_count=1','alice',NULL,'{"dependencies":[{"type":"afterok","jobs":["0.mars"]}]}',1,36);
INSERT INTO "events" VALUES(X'006B370C24422EA9D297C6C23BF1','mars',1798769700,1396490817949926546,'pbs.reservation.submit.requested',NULL,NULL,'{"requestor":"alice","requestor_host":"mars","attributes":{"Reserve_Name":"course","reserve_start":"1798773240","reserve_timezone":"UTC","Resource_List.walltime":"1:00:00","Resource_List.select":"1:ncpus=8","Account_Name":"physics"},"details":{"asked":{"Account_Name":null}}}','alice','alice',NULL,1,37);
INSERT INTO "events" VALUES(X'006B370C246DF0C2A8062C13E97B','mars',1798769700,1396490817949926547,'pbs.reservation.submitted','R5.mars','U','requestor=alice@mars','alice','alice','{"owner":"alice","name":"course","account":"physics","state":"RESV_STATE_UNCONFIRMED","start":1798773240,"timezone":"UTC","resources":{"walltime":3600,"select":"1:ncpus=8"},"chunks":[{"count":1,"resources":{"ncpus":8}}]}',1,38);
INSERT INTO "events" VALUES(X'006B370C243D36B7D96C4F94B9B6','mars',1798769700,1396490817949926648,'pbs.reservation.confirm.observed','R5.mars',NULL,'{"requestor":"Scheduler","requestor_host":"mars","attributes":{"Reserve_Name":"course","Account_Name":"physics","queue":"R5","Authorized_Users":"alice@mars","ctime":"1798769700","reserve_state":"RESV_STATE_CONFIRMED","reserve_start":"1798773240","reserve_end":"1798776840","reserve_duration":"3600","reserve_timezone":"UTC","reserve_count":"1","resv_nodes":"(mars:ncpus=8)","Reserve_Owner":"alice@mars","euser":"alice","egroup":"staff","Resource_List.walltime":"01:00:00","Resource_List.ncpus":"8","Resource_List.select":"1:ncpus=8","Resource_List.place":"free","Resource_List.nodect":"1"}}','alice','Scheduler',NULL,1,39);
INSERT INTO "events" VALUES(X'006B370C24A983F8015D3D4EB1BD','mars',1798769700,1396490817949926649,'pbs.reservation.confirmed','R5.mars','Y','requestor=Scheduler@mars start=1798773240 end=1798776840 nodes=(mars:ncpus=8)','alice',NULL,'{"owner":"alice","name":"course","account":"physics","queue":"R5","state":"RESV_STATE_CONFIRMED","ctime":1798769700,"start":1798773240,"end":1798776840,"duration_seconds":3600,"nodes":["mars"],"exec_vnode":"(mars:ncpus=8)","timezone":"UTC","occurrences":1,"resources":{"walltime":3600,"select":"1:ncpus=8","ncpus":8,"place":"free","nodect":1},"chunks":[{"count":1,"resources":{"ncpus":8}}],"reconfirmed":false}',1,40);
INSERT INTO "events" VALUES(X'006B370C6022327E32F8F9135D81','mars',1798769760,1396490817949926864,'pbs.reservation.alter.requested','R5.mars',NULL,'{"requestor":"alice","requestor_host":"mars","attributes":{"reserve_duration":"1:30:00"},"previous":{"Reserve_Name":"course","Account_Name":"physics","queue":"R5","Authorized_Users":"alice@mars","ctime":"1798769700","reserve_state":"RESV_STATE_CONFIRMED","reserve_start":"1798773240","reserve_end":"1798776840","reserve_duration":"3600","reserve_timezone":"UTC","reserve_count":"1","resv_nodes":"(mars:ncpus=8)","Reserve_Owner":"alice@mars","euser":"alice","egroup":"staff","Resource_List.walltime":"01:00:00","Resource_List.ncpus":"8","Resource_List.select":"1:ncpus=8","Resource_List.place":"free","Resource_List.nodect":"1"}}','alice','alice',NULL,1,41);
INSERT INTO "events" VALUES(X'006B370C601213318C2F14C34F76','mars',1798769760,1396490817949926864,'pbs.reservation.confirm.observed','R5.mars',NULL,'{"requestor":"Scheduler","requestor_host":"mars","attributes":{"Reserve_Name":"course","Account_Name":"physics","queue":"R5","Authorized_Users":"alice@mars","ctime":"1798769700","reserve_state":"RESV_STATE_CONFIRMED","reserve_start":"1798773240","reserve_end":"1798778640","reserve_duration":"5400","reserve_timezone":"UTC","reserve_count":"1","resv_nodes":"(mars:ncpus=8)","Reserve_Owner":"alice@mars","euser":"alice","egroup":"staff","Resource_List.walltime":"01:30:00","Resource_List.ncpus":"8","Resource_List.select":"1:ncpus=8","Resource_List.place":"free","Resource_List.nodect":"1"}}','alice','Scheduler',NULL,1,42);
INSERT INTO "events" VALUES(X'006B370C607E533CD11EBCCD7E66','mars',1798769760,1396490817949926865,'pbs.reservation.confirmed','R5.mars','Y','requestor=Scheduler@mars start=1798773240 end=1798778640 nodes=(mars:ncpus=8)','alice',NULL,'{"owner":"alice","name":"course","account":"physics","queue":"R5","state":"RESV_STATE_CONFIRMED","ctime":1798769700,"start":1798773240,"end":1798778640,"duration_seconds":5400,"nodes":["mars"],"exec_vnode":"(mars:ncpus=8)","timezone":"UTC","occurrences":1,"resources":{"walltime":5400,"select":"1:ncpus=8","ncpus":8,"place":"free","nodect":1},"chunks":[{"count":1,"resources":{"ncpus":8}}],"reconfirmed":true,"changes":{"reserve_duration":{"old":3600,"new":5400,"unset":false}},"altered_by":"alice"}',1,43);
INSERT INTO "events" VALUES(X'006B370C9C7E2D488FFB3A2CF5A6','mars',1798769820,1396490817949927080,'pbs.job.submit.requested',NULL,NULL,'{"requestor":"alice","requestor_host":"mars","attributes":{"Job_Name":"exercise","queue":"R5","Hold_Types":"n","Checkpoint":"u","Join_Path":"n","Keep_Files":"n","Mail_Points":"a","Priority":"0","Rerunable":"True","Resource_List.walltime":"30:00","Resource_List.ncpus":"4","Account_Name":"physics"},"details":{"asked":{"Account_Name":null}}}','alice','alice',NULL,1,44);
INSERT INTO "events" VALUES(X'006B370C9CC4DDA39FC89D4B4CC1','mars',1798769820,1396490817949927081,'pbs.job.queued','6.mars','Q','user=alice group=staff account="physics" project=_pbs_project_default jobname=exercise queue=R5 resvname=course resvID=R5.mars ctime=1798769820 qtime=1798769820 etime=1798769820ncpus=4nodect=1place=packselect=1:ncpus=4walltime=00:30:00','alice',NULL,NULL,1,45);
INSERT INTO "events" VALUES(X'006B370C9C1DF4E07740F70CC964','mars',1798769820,1396490817949927762,'pbs.job.waiting','6.mars',NULL,'{"attributes":{"ctime":"1798769820","runs":"0"},"details":{"waiting_for":"queue","reason":"Not Running: Queue not started."}}','alice',NULL,'{"user":"alice"}',1,46);
INSERT INTO "events" VALUES(X'006B370CD8E0691FBF567D5CAE31','mars',1798769880,1396490817949927762,'pbs.job.submit.requested',NULL,NULL,'{"requestor":"bob","requestor_host":"mars","attributes":{"Job_Name":"anneal","Hold_Types":"n","Checkpoint":"u","Join_Path":"n","Keep_Files":"n","Mail_Points":"a","Priority":"0","Rerunable":"True","Resource_List.walltime":"2:00:00","Resource_List.ncpus":"8","Account_Name":"chem"},"details":{"asked":{"Account_Name":null}}}','bob','bob',NULL,1,47);
INSERT INTO "events" VALUES(X'006B370CD8C53B92A07A80AB0C93','mars',1798769880,1396490817949927763,'pbs.job.queued','7.mars','Q','user=bob group=staff account="chem" project=_pbs_project_default jobname=anneal queue=workq ctime=1798769880 qtime=1798769880 etime=1798769880ncpus=8nodect=1place=packselect=1:ncpus=8walltime=02:00:00','bob',NULL,NULL,1,48);
INSERT INTO "events" VALUES(X'006B370CD8BFBD070239E6DF4E6E','mars',1798769880,1396490817949928375,'pbs.job.started','7.mars','S','user=bob group=staff account="chem" project=_pbs_project_default jobname=anneal queue=workq ctime=1798769880 qtime=1798769880 etime=1798769880 start=1798769880 exec_host=n1/0*8 exec_vnode=(n1:ncpus=8)ncpus=8nodect=1place=packselect=1:ncpus=8walltime=02:00:00 resource_assigned.ncpus=8','bob',NULL,NULL,1,49);
INSERT INTO "events" VALUES(X'006B3712F0E532E7830C6F94244B','mars',1798771440,1396490817949929155,'pbs.job.requeued','7.mars','R','user=bob group=staff account="chem" project=_pbs_project_default jobname=anneal queue=workq ctime=1798769880 qtime=1798769880 etime=1798769880 start=1798769880 exec_host=n1/0*8 exec_vnode=(n1:ncpus=8)ncpus=8nodect=1place=packselect=1:ncpus=8walltime=02:00:00 session=1016 end=1798771440 Exit_status=-11cpupercent=0cput=00:00:00mem=0kbncpus=8vmem=0kbwalltime=00:26:00 run_count=1','bob',NULL,NULL,1,50);
INSERT INTO "events" VALUES(X'006B3712F0E6A9814D670D29F0F8','mars',1798771440,1396490817949930313,'pbs.job.started','7.mars','S','user=bob group=staff account="chem" project=_pbs_project_default jobname=anneal queue=workq ctime=1798769880 qtime=1798769880 etime=1798769880 start=1798771440 exec_host=n1/0*8 exec_vnode=(n1:ncpus=8)ncpus=8nodect=1place=packselect=1:ncpus=8walltime=02:00:00 resource_assigned.ncpus=8','bob',NULL,NULL,1,51);
INSERT INTO "events" VALUES(X'006B3719F848E6ADFBF7038E1ADD','mars',1798773240,1396490817949931093,'pbs.reservation.began','R5.mars','B','owner=alice@mars name=course account=physics queue=R5 ctime=1798769700 start=1798773240 end=1798778640 duration=5400 nodes=(mars:ncpus=8) Authorized_Users=alice@mars Resource_List.ncpus=8 Resource_List.nodect=1 Resource_List.select=1:ncpus=8 Resource_List.place=free Resource_List.walltime=01:30:00','alice',NULL,'{"owner":"alice","name":"course","account":"physics","queue":"R5","state":"RESV_STATE_RUNNING","ctime":1798769700,"start":1798773240,"end":1798778640,"duration_seconds":5400,"nodes":["mars"],"exec_vnode":"(mars:ncpus=8)","timezone":"UTC","occurrences":1,"resources":{"walltime":5400,"select":"1:ncpus=8","ncpus":8,"place":"free","nodect":1},"chunks":[{"count":1,"resources":{"ncpus":8}}]}',1,52);
INSERT INTO "events" VALUES(X'006B3719F88D3A873083F5C9638B','mars',1798773240,1396490817949931752,'pbs.reservation.begin.observed','R5.mars',NULL,'{"requestor":"root","requestor_host":"mars","attributes":{"Reserve_Name":"course","Account_Name":"physics","queue":"R5","Authorized_Users":"alice@mars","ctime":"1798769700","reserve_state":"RESV_STATE_RUNNING","reserve_start":"1798773240","reserve_end":"1798778640","reserve_duration":"5400","reserve_timezone":"UTC","reserve_count":"1","resv_nodes":"(mars:ncpus=8)","Reserve_Owner":"alice@mars","euser":"alice","egroup":"staff","Resource_List.walltime":"01:30:00","Resource_List.ncpus":"8","Resource_List.select":"1:ncpus=8","Resource_List.place":"free","Resource_List.nodect":"1"}}','alice','root',NULL,1,53);
INSERT INTO "events" VALUES(X'006B3719F8FB33DE816DBA52503B','mars',1798773240,1396490817949931753,'pbs.job.started','6.mars','S','user=alice group=staff account="physics" project=_pbs_project_default jobname=exercise queue=R5 resvname=course resvID=R5.mars ctime=1798769820 qtime=1798769820 etime=1798769820 start=1798773240 exec_host=mars/0*4 exec_vnode=(mars:ncpus=4)ncpus=4nodect=1place=packselect=1:ncpus=4walltime=00:30:00 resource_assigned.ncpus=4','alice',NULL,NULL,1,54);
INSERT INTO "events" VALUES(X'006B371EA8E4CE8AB06EF0754DE2','mars',1798774440,1396490817949932611,'pbs.job.ended','6.mars','E','user=alice group=staff account="physics" project=_pbs_project_default jobname=exercise queue=R5 resvname=course resvID=R5.mars ctime=1798769820 qtime=1798769820 etime=1798769820 start=1798773240 exec_host=mars/0*4 exec_vnode=(mars:ncpus=4)ncpus=4nodect=1place=packselect=1:ncpus=4walltime=00:30:00 session=1018 end=1798774440 Exit_status=0cpupercent=0cput=00:00:00mem=0kbncpus=4vmem=0kbwalltime=00:20:00 run_count=1','alice',NULL,NULL,1,55);
INSERT INTO "events" VALUES(X'006B372808AB501586172E1F059D','mars',1798776840,1396490817949933843,'pbs.job.ended','7.mars','E','user=bob group=staff account="chem" project=_pbs_project_default jobname=anneal queue=workq ctime=1798769880 qtime=1798769880 etime=1798769880 start=1798771440 exec_host=n1/0*8 exec_vnode=(n1:ncpus=8)ncpus=8nodect=1place=packselect=1:ncpus=8walltime=02:00:00 session=1017 end=1798776840 Exit_status=0cpupercent=0cput=00:00:00mem=0kbncpus=8vmem=0kbwalltime=01:30:00 run_count=2','bob',NULL,NULL,1,56);
INSERT INTO "events" VALUES(X'006B372F10D381CA10E1DE608DAD','mars',1798778640,1396490817949934997,'pbs.reservation.ended','R5.mars','K','requestor=root@mars','alice','root','{"owner":"alice","name":"course","account":"physics","queue":"R5","state":"RESV_STATE_FINISHED","ctime":1798769700,"start":1798773240,"end":1798778640,"duration_seconds":5400,"nodes":["mars"],"exec_vnode":"(mars:ncpus=8)","timezone":"UTC","occurrences":1,"resources":{"walltime":5400,"select":"1:ncpus=8","ncpus":8,"place":"free","nodect":1},"chunks":[{"count":1,"resources":{"ncpus":8}}]}',1,57);
INSERT INTO "events" VALUES(X'006B372F10F4E8468E7EB5BD54DA','mars',1798778640,1396490817949935096,'pbs.reservation.end.observed','R5.mars',NULL,'{"requestor":"root","requestor_host":"mars","attributes":{"Reserve_Name":"course","Account_Name":"physics","queue":"R5","Authorized_Users":"alice@mars","ctime":"1798769700","reserve_state":"RESV_STATE_RUNNING","reserve_start":"1798773240","reserve_end":"1798778640","reserve_duration":"5400","reserve_timezone":"UTC","reserve_count":"1","resv_nodes":"(mars:ncpus=8)","Reserve_Owner":"alice@mars","euser":"alice","egroup":"staff","Resource_List.walltime":"01:30:00","Resource_List.ncpus":"8","Resource_List.select":"1:ncpus=8","Resource_List.place":"free","Resource_List.nodect":"1"}}','alice','root',NULL,1,58);
INSERT INTO "events" VALUES(X'006B373D5C36F59CE37F93A37AF7','mars',1798782300,1396490817949935096,'pbs.job.submit.requested',NULL,NULL,'{"requestor":"alice","requestor_host":"mars","attributes":{"Job_Name":"overnight","Hold_Types":"n","Checkpoint":"u","Join_Path":"n","Keep_Files":"n","Mail_Points":"a","Priority":"0","Rerunable":"True","Resource_List.walltime":"12:00:00","Resource_List.ncpus":"8","Account_Name":"physics"},"details":{"asked":{"Account_Name":null}}}','alice','alice',NULL,1,59);
INSERT INTO "events" VALUES(X'006B373D5C4230A5EDD9D0BEC908','mars',1798782300,1396490817949935097,'pbs.job.queued','8.mars','Q','user=alice group=staff account="physics" project=_pbs_project_default jobname=overnight queue=workq ctime=1798782300 qtime=1798782300 etime=1798782300ncpus=8nodect=1place=packselect=1:ncpus=8walltime=12:00:00','alice',NULL,NULL,1,60);
INSERT INTO "events" VALUES(X'006B373D5CA0A66124AEBDFA399E','mars',1798782300,1396490817949935725,'pbs.job.started','8.mars','S','user=alice group=staff account="physics" project=_pbs_project_default jobname=overnight queue=workq ctime=1798782300 qtime=1798782300 etime=1798782300 start=1798782300 exec_host=mars/0*8 exec_vnode=(mars:ncpus=8)ncpus=8nodect=1place=packselect=1:ncpus=8walltime=12:00:00 resource_assigned.ncpus=8','alice',NULL,NULL,1,61);
INSERT INTO "events" VALUES(X'006B373D98628E75CCD766E847F2','mars',1798782360,1396490817949936528,'pbs.job.submit.requested',NULL,NULL,'{"requestor":"alice","requestor_host":"mars","attributes":{"Job_Name":"plots","depend":"afterok:8.mars","Hold_Types":"n","Checkpoint":"u","Join_Path":"n","Keep_Files":"n","Mail_Points":"a","Priority":"0","Rerunable":"True","Resource_List.walltime":"15:00","Account_Name":"physics"},"details":{"asked":{"Account_Name":null}}}','alice','alice',NULL,1,62);
INSERT INTO "events" VALUES(X'006B373D9880AB7B0FB31C75ABFD','mars',1798782360,1396490817949936529,'pbs.job.queued','9.mars','Q','user=alice group=staff account="physics" project=_pbs_project_default jobname=plots queue=workq ctime=1798782360 qtime=1798782360 etime=0 depend=afterok:8.mars@marsncpus=1nodect=1place=packselect=1:ncpus=1walltime=00:15:00','alice',NULL,NULL,1,63);
INSERT INTO "events" VALUES(X'006B373D9858AFCB706E28A6C6F9','mars',1798782360,1396490817949937184,'pbs.job.held','9.mars',NULL,'{"attributes":{"ctime":"1798782360"},"details":{"holds":"s","cause":"dependency"}}','alice',NULL,'{"user":"alice"}',1,64);
CREATE TABLE gate_holds (
	cluster TEXT NOT NULL, 
	job_id TEXT NOT NULL, 
	job_ctime BIGINT NOT NULL, 
	state TEXT NOT NULL, 
	counted BOOLEAN NOT NULL, 
	reason TEXT NOT NULL, 
	comment TEXT, 
	CONSTRAINT pk_gate_holds PRIMARY KEY (cluster, job_id)
);
CREATE TABLE gate_notices (
	cluster TEXT NOT NULL, 
	account TEXT NOT NULL, 
	unit TEXT NOT NULL, 
	percent BIGINT NOT NULL, 
	expires_at BIGINT, 
	expired BOOLEAN NOT NULL, 
	CONSTRAINT pk_gate_notices PRIMARY KEY (cluster, account, unit)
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
	starts TEXT, 
	unit TEXT NOT NULL, 
	pass_number BIGINT, 
	CONSTRAINT pk_gate_requests PRIMARY KEY (cluster, serial)
);
CREATE TABLE gate_tallies (
	cluster TEXT NOT NULL, 
	serial BIGINT NOT NULL, 
	CONSTRAINT pk_gate_tallies PRIMARY KEY (cluster)
);
INSERT INTO "gate_tallies" VALUES('mars',1798782360000000);
CREATE TABLE hook_faults (
	cluster TEXT NOT NULL, 
	hook TEXT NOT NULL, 
	event TEXT NOT NULL, 
	place TEXT NOT NULL, 
	exception TEXT NOT NULL, 
	message TEXT NOT NULL, 
	faults BIGINT NOT NULL, 
	first_at BIGINT NOT NULL, 
	last_at BIGINT NOT NULL, 
	event_id BLOB NOT NULL, 
	CONSTRAINT pk_hook_faults PRIMARY KEY (cluster, hook, event, place, exception)
);
CREATE TABLE job_statuses (
	cluster TEXT NOT NULL, 
	job_id TEXT NOT NULL, 
	job_ctime BIGINT, 
	state TEXT, 
	comment TEXT, 
	estimated_start_at BIGINT, 
	elapsed_so_far_seconds BIGINT, 
	cput_so_far_seconds BIGINT, 
	memory_so_far_bytes BIGINT, 
	CONSTRAINT pk_job_statuses PRIMARY KEY (job_id, cluster)
);
INSERT INTO "job_statuses" VALUES('mars','9.mars',1798782360,'queued',NULL,NULL,NULL,NULL,NULL);
INSERT INTO "job_statuses" VALUES('mars','8.mars',1798782300,'running','Job run at Fri Jan 01 at 05:45 on (mars:ncpus=8)',NULL,4740,0,0);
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
	reorders BIGINT, 
	holds TEXT, 
	waiting_for TEXT, 
	other_resources TEXT, 
	subjobs_alike BIGINT, 
	is_like_array BOOLEAN, 
	CONSTRAINT pk_jobs PRIMARY KEY (id, cluster, ctime)
);
INSERT INTO "jobs" VALUES('mars','0.mars',1798754700,'finished',NULL,NULL,NULL,'alice','staff','physics','_pbs_project_default','mesh','workq',NULL,NULL,1798754700,1798754700,1798757100,0,8,NULL,1,NULL,3600,NULL,'1:ncpus=8','free','(mars:ncpus=8)',1,2400,19200,0,2400,0,0,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "jobs" VALUES('mars','2[1].mars',1798754940,'finished','2[].mars',1,NULL,'bob','staff','chem','_pbs_project_default','sweep','workq',NULL,NULL,1798754940,1798754940,1798756740,0,4,NULL,1,NULL,3600,NULL,'1:ncpus=4','pack','(n1:ncpus=4)',1,1800,7200,0,1800,0,0,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "jobs" VALUES('mars','2[2].mars',1798754940,'failed','2[].mars',2,NULL,'bob','staff','chem','_pbs_project_default','sweep','workq',NULL,NULL,1798754940,1798754940,1798755660,3,4,NULL,1,NULL,3600,NULL,'1:ncpus=4','pack','(n1:ncpus=4)',1,720,2880,0,720,0,0,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "jobs" VALUES('mars','2[3].mars',1798754940,'finished','2[].mars',3,NULL,'bob','staff','chem','_pbs_project_default','sweep','workq',NULL,NULL,1798754940,1798754940,1798756740,0,4,NULL,1,NULL,3600,NULL,'1:ncpus=4','pack','(n2:ncpus=4)',1,1800,7200,0,1800,0,0,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "jobs" VALUES('mars','2[].mars',1798754940,'failed',NULL,NULL,3,'bob','staff','chem','_pbs_project_default','sweep','workq',NULL,NULL,1798754940,1798754940,1798756740,3,4,NULL,1,NULL,3600,NULL,'1:ncpus=4','pack',NULL,3,4320,17280,0,4320,0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "jobs" VALUES('mars','3.mars',1798758720,'terminated',NULL,NULL,NULL,'bob','staff','chem','_pbs_project_default','typo','workq',NULL,NULL,NULL,NULL,1798758780,NULL,1,NULL,1,NULL,600,NULL,'1:ncpus=1','pack',NULL,0,0,0,0,0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "jobs" VALUES('mars','1.mars',1798754760,'finished',NULL,NULL,NULL,'alice','staff','physics','_pbs_project_default','solve','workq',NULL,'afterok:0.mars@mars',1798757100,1798757100,1798766100,0,8,NULL,1,NULL,10800,NULL,'1:ncpus=8','pack','(mars:ncpus=8)',1,9000,72000,0,9000,0,0,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "jobs" VALUES('mars','4.mars',1798758840,'failed',NULL,NULL,NULL,'bob','staff','chem','_pbs_project_default','overrun','workq',NULL,NULL,1798758840,1798758840,1798760040,-29,2,NULL,1,NULL,1200,NULL,'1:ncpus=2','pack','(n1:ncpus=2)',1,1200,2400,0,1200,0,0,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "jobs" VALUES('mars','6.mars',1798769820,'finished',NULL,NULL,NULL,'alice','staff','physics','_pbs_project_default','exercise','R5','R5.mars',NULL,1798769820,1798773240,1798774440,0,4,NULL,1,NULL,1800,NULL,'1:ncpus=4','pack','(mars:ncpus=4)',1,1200,4800,0,1200,0,0,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "jobs" VALUES('mars','7.mars',1798769880,'finished',NULL,NULL,NULL,'bob','staff','chem','_pbs_project_default','anneal','workq',NULL,NULL,1798769880,1798769880,1798776840,0,8,NULL,1,NULL,7200,NULL,'1:ncpus=8','pack','(n1:ncpus=8)',2,6960,55680,0,6960,0,0,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "jobs" VALUES('mars','8.mars',1798782300,'running',NULL,NULL,NULL,'alice','staff','physics','_pbs_project_default','overnight','workq',NULL,NULL,1798782300,1798782300,NULL,NULL,8,NULL,1,NULL,43200,NULL,'1:ncpus=8','pack','(mars:ncpus=8)',1,0,0,0,0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "jobs" VALUES('mars','9.mars',1798782360,'queued',NULL,NULL,NULL,'alice','staff','physics','_pbs_project_default','plots','workq',NULL,'afterok:8.mars@mars',NULL,NULL,NULL,NULL,1,NULL,1,NULL,900,NULL,'1:ncpus=1','pack',NULL,0,0,0,0,0,NULL,NULL,NULL,NULL,'s','dependency',NULL,NULL,NULL);
CREATE TABLE log_files (
	cluster TEXT NOT NULL, 
	day BIGINT NOT NULL, 
	bytes_read BIGINT NOT NULL, 
	CONSTRAINT pk_log_files PRIMARY KEY (cluster, day)
);
INSERT INTO "log_files" VALUES('mars',20261231,7652);
INSERT INTO "log_files" VALUES('mars',20270101,5904);
CREATE TABLE mail_messages (
	id TEXT NOT NULL, 
	cluster TEXT NOT NULL, 
	account TEXT NOT NULL, 
	kind TEXT NOT NULL, 
	address TEXT NOT NULL, 
	subject TEXT NOT NULL, 
	content TEXT, 
	written_at BIGINT NOT NULL, 
	state TEXT NOT NULL, 
	due_at BIGINT NOT NULL, 
	failures INTEGER NOT NULL, 
	error TEXT, 
	ended_at BIGINT, 
	CONSTRAINT pk_mail_messages PRIMARY KEY (id)
);
CREATE TABLE mail_news (
	cluster TEXT NOT NULL, 
	fact TEXT NOT NULL, 
	account TEXT NOT NULL, 
	kind TEXT NOT NULL, 
	time BIGINT NOT NULL, 
	details TEXT NOT NULL, 
	told_at BIGINT, 
	CONSTRAINT pk_mail_news PRIMARY KEY (cluster, fact)
);
CREATE TABLE mail_states (
	cluster TEXT NOT NULL, 
	since BIGINT NOT NULL, 
	position BIGINT NOT NULL, 
	error TEXT, 
	CONSTRAINT pk_mail_states PRIMARY KEY (cluster)
);
CREATE TABLE marks (
	cluster TEXT NOT NULL, 
	commits BIGINT NOT NULL, 
	seq BIGINT NOT NULL, 
	entry BIGINT NOT NULL, 
	stamp BIGINT NOT NULL, 
	CONSTRAINT pk_marks PRIMARY KEY (cluster)
);
INSERT INTO "marks" VALUES('mars',51,64,11,4474602017385373854);
CREATE TABLE node_spans (
	cluster TEXT NOT NULL, 
	node TEXT NOT NULL, 
	number BIGINT NOT NULL, 
	started_at BIGINT, 
	ended_at BIGINT, 
	state TEXT, 
	host TEXT, 
	mom TEXT, 
	cpus BIGINT, 
	gpus BIGINT, 
	comment TEXT, 
	author TEXT, 
	CONSTRAINT pk_node_spans PRIMARY KEY (node, cluster, number)
);
INSERT INTO "node_spans" VALUES('mars','mars',1,1798754640,NULL,'up','mars','mars',8,0,NULL,NULL);
INSERT INTO "node_spans" VALUES('mars','n1',1,1798754640,NULL,'up','n1','n1',8,0,NULL,NULL);
INSERT INTO "node_spans" VALUES('mars','n2',1,1798754640,NULL,'up','n2','n2',8,0,NULL,NULL);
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
	later_nodes TEXT, 
	CONSTRAINT pk_occurrences PRIMARY KEY (reservation_id, cluster, reservation_ctime, number)
);
INSERT INTO "occurrences" VALUES('mars','R5.mars',1798769700,1,'ended',1798773240,1798778640,'alice','physics','(mars:ncpus=8)',8,0,1,0,43200,0,5400,0,NULL);
CREATE TABLE pbslife_version (
	version_num VARCHAR(32) NOT NULL, 
	PRIMARY KEY (version_num)
);
INSERT INTO "pbslife_version" VALUES('0011');
CREATE TABLE problems (
	cluster TEXT NOT NULL, 
	kind TEXT NOT NULL, 
	place TEXT NOT NULL, 
	message TEXT NOT NULL, 
	lost_events BIGINT NOT NULL, 
	found_at BIGINT NOT NULL, 
	CONSTRAINT pk_problems PRIMARY KEY (cluster, kind, place)
);
CREATE TABLE pruned_jobs (
	id TEXT NOT NULL, 
	cluster TEXT NOT NULL, 
	ctime BIGINT NOT NULL, 
	until BIGINT NOT NULL, 
	"group" TEXT, 
	numbers BLOB NOT NULL, 
	CONSTRAINT pk_pruned_jobs PRIMARY KEY (id, cluster, ctime)
)
 WITHOUT ROWID

;
CREATE TABLE pruned_records (
	subject TEXT NOT NULL, 
	cluster TEXT NOT NULL, 
	time BIGINT NOT NULL, 
	position BIGINT NOT NULL, 
	record TEXT NOT NULL, 
	body TEXT NOT NULL, 
	until BIGINT NOT NULL
);
CREATE TABLE prunings (
	number BIGINT NOT NULL, 
	cluster TEXT, 
	"before" BIGINT NOT NULL, 
	archive TEXT NOT NULL, 
	events BIGINT NOT NULL, 
	last_seq BIGINT NOT NULL, 
	first_seq BIGINT NOT NULL, 
	first_id BLOB NOT NULL, 
	logged_from BIGINT, 
	logged_until BIGINT, 
	CONSTRAINT pk_prunings PRIMARY KEY (number)
);
CREATE TABLE refolds (
	"after" TEXT NOT NULL, 
	CONSTRAINT pk_refolds PRIMARY KEY ("after")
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
INSERT INTO "reservations" VALUES('mars','R5.mars',1798769700,'ended','alice','course','physics','R5',1798773240,1798778640,1798778640,NULL,NULL,1,NULL,8,0,1,0,'1:ncpus=8','free','(mars:ncpus=8)');
CREATE TABLE restores (
	seq BIGINT NOT NULL, 
	skipped BIGINT NOT NULL, 
	restored_at BIGINT NOT NULL, 
	CONSTRAINT pk_restores PRIMARY KEY (seq)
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
	left_queue TEXT, 
	later_sizes TEXT, 
	CONSTRAINT pk_runs PRIMARY KEY (job_id, cluster, job_ctime, number)
);
INSERT INTO "runs" VALUES('mars','0.mars',1798754700,1,1798754700,1798757100,1,'finished',0,'alice','physics','_pbs_project_default','workq',NULL,0,3600,'mars',8,0,1,0,2400,0,19200,0,2400,0,0,0,NULL,NULL);
INSERT INTO "runs" VALUES('mars','2[1].mars',1798754940,1,1798754940,1798756740,1,'finished',0,'bob','chem','_pbs_project_default','workq',NULL,0,3600,'n1',4,0,1,0,1800,0,7200,0,1800,0,0,0,NULL,NULL);
INSERT INTO "runs" VALUES('mars','2[2].mars',1798754940,1,1798754940,1798755660,1,'failed',3,'bob','chem','_pbs_project_default','workq',NULL,0,3600,'n1',4,0,1,0,720,0,2880,0,720,0,0,0,NULL,NULL);
INSERT INTO "runs" VALUES('mars','2[3].mars',1798754940,1,1798754940,1798756740,1,'finished',0,'bob','chem','_pbs_project_default','workq',NULL,0,3600,'n2',4,0,1,0,1800,0,7200,0,1800,0,0,0,NULL,NULL);
INSERT INTO "runs" VALUES('mars','1.mars',1798754760,1,1798757100,1798766100,1,'finished',0,'alice','physics','_pbs_project_default','workq',NULL,2340,10800,'mars',8,0,1,0,9000,0,72000,0,9000,0,0,0,NULL,NULL);
INSERT INTO "runs" VALUES('mars','4.mars',1798758840,1,1798758840,1798760040,1,'failed',-29,'bob','chem','_pbs_project_default','workq',NULL,0,1200,'n1',2,0,1,0,1200,0,2400,0,1200,0,0,0,NULL,NULL);
INSERT INTO "runs" VALUES('mars','6.mars',1798769820,1,1798773240,1798774440,1,'finished',0,'alice','physics','_pbs_project_default','R5','R5.mars',3420,1800,'mars',4,0,1,0,1200,0,4800,0,1200,0,0,0,NULL,NULL);
INSERT INTO "runs" VALUES('mars','7.mars',1798769880,1,1798769880,1798771440,1,'requeued',-11,'bob','chem','_pbs_project_default','workq',NULL,0,7200,'n1',8,0,1,0,1560,0,12480,0,1560,0,0,0,NULL,NULL);
INSERT INTO "runs" VALUES('mars','7.mars',1798769880,2,1798771440,1798776840,2,'finished',0,'bob','chem','_pbs_project_default','workq',NULL,0,7200,'n1',8,0,1,0,5400,0,43200,0,5400,0,0,0,NULL,NULL);
INSERT INTO "runs" VALUES('mars','8.mars',1798782300,1,1798782300,NULL,NULL,NULL,NULL,'alice','physics','_pbs_project_default','workq',NULL,0,43200,'mars',8,0,1,0,0,0,0,0,0,0,NULL,NULL,NULL,NULL);
CREATE TABLE server_log_positions (
	cluster TEXT NOT NULL, 
	reader TEXT NOT NULL, 
	positions TEXT NOT NULL, 
	CONSTRAINT pk_server_log_positions PRIMARY KEY (cluster, reader)
);
INSERT INTO "server_log_positions" VALUES('mars','changes','{"20261231": 10646, "20270101": 403}');
INSERT INTO "server_log_positions" VALUES('mars','hooks','{"20261231": 10646, "20270101": 403}');
CREATE TABLE set_aside (
	subscriber TEXT NOT NULL, 
	seq BIGINT NOT NULL, 
	reason TEXT NOT NULL, 
	set_aside_at BIGINT NOT NULL, 
	resend BOOLEAN NOT NULL, 
	CONSTRAINT pk_set_aside PRIMARY KEY (subscriber, seq), 
	CONSTRAINT fk_set_aside_subscriber FOREIGN KEY(subscriber) REFERENCES subscriptions (name) ON DELETE CASCADE
);
CREATE TABLE site_hooks (
	cluster TEXT NOT NULL, 
	hook TEXT NOT NULL, 
	events TEXT NOT NULL, 
	is_watched BOOLEAN NOT NULL, 
	runs BIGINT, 
	rejections BIGINT, 
	faults BIGINT, 
	microseconds BIGINT, 
	longest_microseconds BIGINT, 
	first_run_at BIGINT, 
	last_run_at BIGINT, 
	CONSTRAINT pk_site_hooks PRIMARY KEY (cluster, hook)
);
CREATE TABLE stamps (
	stamp BIGINT NOT NULL
);
INSERT INTO "stamps" VALUES(4474602017385373854);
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
CREATE TABLE suspect_charges (
	cluster TEXT NOT NULL, 
	subject TEXT NOT NULL, 
	CONSTRAINT pk_suspect_charges PRIMARY KEY (cluster, subject)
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
CREATE INDEX ix_jobs_project ON jobs (lower(project), array_id, ctime, ended_at) WHERE project != '_pbs_project_default';
CREATE INDEX ix_jobs_live_project ON jobs (cluster, lower(project), is_like_array) WHERE ended_at IS NULL;
CREATE INDEX ix_jobs_submitted ON jobs (ctime, ended_at) WHERE array_id IS NULL;
CREATE INDEX ix_jobs_live_subjobs ON jobs (array_id, cluster, state) WHERE ended_at IS NULL AND array_id IS NOT NULL AND is_like_array IS NULL;
CREATE INDEX ix_jobs_account ON jobs (lower(account), array_id, ctime, ended_at);
CREATE INDEX ix_jobs_live_account ON jobs (cluster, lower(account), is_like_array) WHERE ended_at IS NULL;
CREATE INDEX ix_jobs_user ON jobs (user, array_id, ctime, ended_at);
CREATE INDEX ix_runs_long ON runs (started_at, ended_at) WHERE ended_at - started_at > 172800;
CREATE INDEX ix_runs_user ON runs (user, ended_at, started_at);
CREATE INDEX ix_runs_reserved ON runs (reservation_id) WHERE reservation_id IS NOT NULL;
CREATE INDEX ix_runs_account ON runs (lower(account), ended_at, started_at);
CREATE INDEX ix_runs_project ON runs (lower(project), ended_at, started_at) WHERE project != '_pbs_project_default';
CREATE INDEX ix_runs_ended_at_started_at ON runs (ended_at, started_at);
CREATE INDEX ix_reservations_live ON reservations (cluster) WHERE ended_at IS NULL;
CREATE INDEX ix_occurrences_end ON occurrences ("end");
CREATE INDEX ix_bank_changes_cluster_account ON bank_changes (cluster, account);
CREATE INDEX ix_bank_changes_cluster_action ON bank_changes (cluster, action);
CREATE INDEX ix_bank_requests_time ON bank_requests (time);
CREATE INDEX ix_events_subject ON events (subject);
CREATE INDEX ix_mail_news_cluster_told_at_account ON mail_news (cluster, told_at, account);
CREATE INDEX ix_mail_messages_cluster_state_due_at ON mail_messages (cluster, state, due_at);
CREATE INDEX ix_node_spans_ended_at ON node_spans (ended_at);
CREATE INDEX ix_node_spans_mom ON node_spans (mom);
CREATE INDEX ix_pruned_records_subject ON pruned_records (subject);
CREATE INDEX ix_bank_accounts_cluster_parent ON bank_accounts (cluster, parent);
CREATE INDEX ix_bank_accounts_cluster_revision ON bank_accounts (cluster, revision);
CREATE INDEX ix_bank_members_cluster_user_account ON bank_members (cluster, user, account);
CREATE INDEX ix_bank_managers_cluster_user ON bank_managers (cluster, user);
CREATE INDEX ix_bank_entries_funding ON bank_entries (cluster, account, subject) WHERE subject IS NULL;
CREATE INDEX ix_bank_entries_sums ON bank_entries (account, cluster, "end", start, dated, unit, amount, subject);
CREATE TRIGGER bank_entries_no_update BEFORE update ON bank_entries BEGIN SELECT RAISE(ABORT, 'the ledger only appends'); END;
CREATE TRIGGER bank_entries_no_delete BEFORE delete ON bank_entries BEGIN SELECT RAISE(ABORT, 'the ledger only appends'); END;
COMMIT;
