import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;

/** Asks a primary what a change-data-capture tool would, with each kind of prepared statement. */
public class Probe {
    public static void main(String[] args) throws SQLException {
        for (String option : new String[] {"useServerPrepStmts=false", "useServerPrepStmts=true"}) {
            try (Connection connection = DriverManager.getConnection(args[0] + "&" + option, args[1], args[2])) {
                probe(connection);
            }
        }
    }

    static void probe(Connection connection) throws SQLException {
        System.out.println(connection.getMetaData().getDatabaseProductName() + " " + connection.isValid(60));
        connection.setAutoCommit(false);
        connection.setTransactionIsolation(Connection.TRANSACTION_READ_COMMITTED);
        System.out.println("isolation " + connection.getTransactionIsolation());
        print(connection, "SELECT @@server_id AS id, ? AS word, ? + 1 AS next, ? AS nothing", "it's", 41L, null);
        print(connection, "SHOW GLOBAL VARIABLES WHERE Variable_name IN (?, ?)", "binlog_checksum", "log_bin");
        print(connection, "SHOW BINARY LOGS");
        print(connection, "SHOW BINLOG EVENTS LIMIT 1, 20");
        connection.commit();
    }

    static void print(Connection connection, String sql, Object... arguments) throws SQLException {
        try (PreparedStatement statement = connection.prepareStatement(sql)) {
            statement.setQueryTimeout(60);
            for (int i = 0; i < arguments.length; i++) {
                statement.setObject(i + 1, arguments[i]);
            }
            try (ResultSet rows = statement.executeQuery()) {
                while (rows.next()) {
                    for (int i = 1; i <= rows.getMetaData().getColumnCount(); i++) {
                        System.out.println(rows.getMetaData().getColumnLabel(i) + "=" + rows.getString(i));
                    }
                }
            }
        }
    }
}
